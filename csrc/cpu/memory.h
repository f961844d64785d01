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

// `parts` uninitialised blocks of `bytes` each, none sharing a cache line. Throws, so make it outside parallel loops.
class Scratch {
 public:
  Scratch(int64_t parts, int64_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  void* part(int64_t index) const;

 private:
  int64_t stride_;
  char *block_, *data_;
};

}  // namespace deblurkit
