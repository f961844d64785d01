#include "cpu/memory.h"

#include <atomic>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace deblurkit {
namespace {

constexpr int64_t kKeptBytes = 32 << 20;
alignas(kCacheLine) char kept[kKeptBytes];  // costs nothing until it is touched
std::atomic<bool> kept_taken{false};
thread_local int64_t kept_used = 0;

void advise([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr int64_t kHugePage = 2 << 20;
  if (bytes < 2 * kHugePage) return;
  const int64_t skipped = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  // Only advice: a system without huge pages refuses, and nothing is lost.
  madvise(static_cast<char*>(data) + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace

int64_t bytes_in(const View& tensor) {
  if (!tensor.data) return 0;
  int64_t bytes = tensor.dtype == Dtype::float64 ? 8 : tensor.dtype == Dtype::float32 ? 4 : 2;
  for (const int64_t size : tensor.size) bytes *= greater<int64_t>(size, 1);
  return bytes;
}

void prefer_huge_pages(const View& tensor) { advise(tensor.data, bytes_in(tensor)); }

Scratch::Scratch(int64_t parts, int64_t bytes, Source source) : stride_(round_up(bytes, kCacheLine)) {
  const int64_t size = parts * stride_ + kCacheLine;
  if (source == Source::kept && size <= kKeptBytes - kept_used && (kept_used > 0 || !kept_taken.exchange(true))) {
    data_ = kept + kept_used;
    kept_used += size;
  } else {
    // Aligned by hand: the system's aligned allocation is slower, and its offcuts fragment the heap.
    block_ = static_cast<char*>(::operator new(size));
    data_ = block_ + -reinterpret_cast<uintptr_t>(block_) % kCacheLine;
  }
  advise(data_, size);
}

Scratch::~Scratch() {
  if (block_) {
    ::operator delete(block_);
  } else {
    kept_used = data_ - kept;
    if (kept_used == 0) kept_taken = false;
  }
}

void* Scratch::part(int64_t index) const { return data_ + index * stride_; }

}  // namespace deblurkit
