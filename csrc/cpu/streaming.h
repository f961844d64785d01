// Stores that bypass the cache. An ordinary store first reads its cache line from memory, only to overwrite it.
#pragma once

#include "cpu/memory.h"
#include "cpu/vector.h"

namespace deblurkit::DEBLURKIT_ISA {

// Whether to stream a dense tensor that is written in runs of `run` elements. It pays only if the tensor is too large
// to be still in the cache when it is read, and if each store is a whole cache line: half lines that take turns between
// seven taps were four times slower than ordinary stores.
template <class T>
bool worth_streaming(const View& tensor, int64_t run) {
  constexpr int64_t kLeastBytes = 16 << 20;
  return kLanes<T> * sizeof(T) == kCacheLine && run % kLanes<T> == 0 && bytes_in(tensor) >= kLeastBytes &&
         reinterpret_cast<uintptr_t>(tensor.data) % kCacheLine == 0;
}

// `to` starts a cache line. Call finish_streaming before another thread reads it.
template <class T>
DEBLURKIT_INLINE void stream(T* to, Vector<T> vector) {
#if DEBLURKIT_VECTOR_BYTES == 64
  if constexpr (std::is_floating_point_v<T>) return _mm512_stream_si512((__m512i*)to, (__m512i)vector);
#endif
  store(to, vector, Whole{});
}

DEBLURKIT_INLINE void finish_streaming() {
#if DEBLURKIT_VECTOR_BYTES == 64
  _mm_sfence();
#endif
}

}  // namespace deblurkit::DEBLURKIT_ISA
