// Scratch memory, and cheaper first touches of large outputs.
#pragma once

#include <cstdint>

#include "common/arithmetic.h"
#include "common/view.h"

namespace deblurkit {

constexpr int64_t kCacheLine = 64;

// Room for so many floats. Rows that lie an odd number of cache lines apart spread over the whole cache.
DEBLURKIT_INLINE constexpr int64_t odd_lines(int64_t floats) { return round_up(floats, 16) | 16; }

// Of a dense tensor.
int64_t bytes_in(const View& tensor);

// Asks the system to back a large, dense, still untouched tensor with huge pages: 512 times fewer page faults.
void prefer_huge_pages(const View& tensor);

// The heap may hand freed pages back to the system, and faulting them in again can take longer than a small
// convolution. `kept` blocks come from 32 MB that stay with the process, if they fit and no other thread is there.
enum class Source { heap, kept };

// `parts` uninitialised blocks of `bytes` each, none sharing a cache line. Throws, so make it outside parallel loops.
// It must live on the stack.
class Scratch {
 public:
  Scratch(int64_t parts, int64_t bytes, Source source = Source::heap);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  void* part(int64_t index) const;

 private:
  int64_t stride_;
  char* block_ = nullptr;  // if from the heap
  char* data_;
};

}  // namespace deblurkit
