// Stores that bypass the cache. An ordinary store first reads its cache line from memory, only to overwrite it.
#pragma once

#include "cpu/memory.h"
#include "cpu/vector.h"

namespace deblurkit::DEBLURKIT_ISA {

// Whether to stream a dense tensor that is written in runs of `run` elements. It pays only for whole cache lines, and
// only if the tensor is too large to be still in the cache when it is read.
template <class T>
bool worth_streaming(const View& tensor, int64_t run) {
  constexpr int64_t kLeastBytes = 16 << 20;
  return bytes_in(tensor) >= kLeastBytes && reinterpret_cast<uintptr_t>(tensor.data) % kCacheLine == 0 &&
         run * sizeof(T) % kCacheLine == 0;
}

// `to` is aligned to the vector's size in memory. Call finish_streaming before another thread reads it.
template <class T>
DEBLURKIT_INLINE void stream(T* to, Vector<T> vector) {
#if DEBLURKIT_VECTOR_BYTES == 64
  if constexpr (std::is_floating_point_v<T>) {
    _mm512_stream_si512((__m512i*)to, (__m512i)vector);
  } else {
    _mm256_stream_si256((__m256i*)to, to_bits(vector, T{}));
  }
#elif DEBLURKIT_VECTOR_BYTES == 32
  if constexpr (std::is_floating_point_v<T>) {
    _mm256_stream_si256((__m256i*)to, (__m256i)vector);
  } else {
    _mm_stream_si128((__m128i*)to, to_bits(vector, T{}));
  }
#else
  store(to, vector, Whole{});
#endif
}

DEBLURKIT_INLINE void finish_streaming() {
#if DEBLURKIT_VECTOR_BYTES > 16
  _mm_sfence();
#endif
}

}  // namespace deblurkit::DEBLURKIT_ISA
