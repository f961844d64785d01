// One register of accumulators, as wide as the instruction set that this translation unit is compiled for.
// Arithmetic comes from the compiler's vector extension; a compiler without it gets vectors of one lane.
#pragma once

#include <utility>

#include "cpu/scalar.h"

#if defined(__GNUC__) || defined(__clang__)
#define DEBLURKIT_VECTORS
#define DEBLURKIT_LAMBDA __attribute__((always_inline))
#define DEBLURKIT_UNROLL _Pragma("GCC unroll 16")
#else
#define DEBLURKIT_LAMBDA
#define DEBLURKIT_UNROLL
#endif

#if defined(DEBLURKIT_VECTORS) && defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define DEBLURKIT_VECTOR_BYTES 64
#elif defined(DEBLURKIT_VECTORS) && defined(__AVX2__) && defined(__F16C__)
#define DEBLURKIT_VECTOR_BYTES 32
#else
#define DEBLURKIT_VECTOR_BYTES 16
#endif

#if DEBLURKIT_VECTOR_BYTES > 16
#include <immintrin.h>
#endif

namespace deblurkit::DEBLURKIT_ISA {

template <class Lane>
struct VectorOf {
#if defined(DEBLURKIT_VECTORS)
  typedef Lane type __attribute__((vector_size(DEBLURKIT_VECTOR_BYTES)));
#else
  using type = Lane;
#endif
};

template <class T>
using Vector = typename VectorOf<Accumulator<T>>::type;

template <class T>
constexpr int kLanes = sizeof(Vector<T>) / sizeof(Accumulator<T>);

// How much of a vector a load or store covers. A partial load fills the other lanes with zeros.
struct Whole {};
struct Partial {
  int lanes;
};

DEBLURKIT_INLINE bool covers(Whole, int) { return true; }
DEBLURKIT_INLINE bool covers(Partial part, int lane) { return lane < part.lanes; }

template <class S>
DEBLURKIT_INLINE Vector<S> broadcast(S value) {
  return value - Vector<S>{};  // unlike adding zero, subtracting it is the identity and compiles to nothing
}

template <class T>
DEBLURKIT_INLINE Vector<T> load(const T* from, Whole) {
  Vector<T> vector;
  if constexpr (std::is_floating_point_v<T>) {
    std::memcpy(&vector, from, sizeof(vector));
  } else {
    float lanes[kLanes<T>];
    for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = widen(from[lane]);
    std::memcpy(&vector, lanes, sizeof(vector));
  }
  return vector;
}

template <class T>
DEBLURKIT_INLINE void store(T* to, Vector<T> vector, Whole) {
  if constexpr (std::is_floating_point_v<T>) {
    std::memcpy(to, &vector, sizeof(vector));
  } else {
    float lanes[kLanes<T>];
    std::memcpy(lanes, &vector, sizeof(vector));
    for (int lane = 0; lane < kLanes<T>; ++lane) to[lane] = narrow<T>(lanes[lane]);
  }
}

#if DEBLURKIT_VECTOR_BYTES > 16
// The bfloat16 nearest to each lane, in the low half of that lane.
DEBLURKIT_INLINE VectorOf<uint32_t>::type bfloat16_bits(Vector<float> vector) {
  const auto bits = bit_cast<VectorOf<uint32_t>::type>(vector);
  return vector != vector ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}
#endif

#if DEBLURKIT_VECTOR_BYTES == 64

DEBLURKIT_INLINE __mmask16 mask(Partial part) { return static_cast<__mmask16>((1u << part.lanes) - 1); }
DEBLURKIT_INLINE __m256i load_bits(const void* from, Whole) { return _mm256_loadu_si256((const __m256i*)from); }
DEBLURKIT_INLINE __m256i load_bits(const void* from, Partial part) {
  return _mm256_maskz_loadu_epi16(mask(part), from);
}
DEBLURKIT_INLINE void store_bits(void* to, __m256i bits, Whole) { _mm256_storeu_si256((__m256i*)to, bits); }
DEBLURKIT_INLINE void store_bits(void* to, __m256i bits, Partial part) {
  _mm256_mask_storeu_epi16(to, mask(part), bits);
}

DEBLURKIT_INLINE Vector<float> from_bits(__m256i bits, Half) { return _mm512_cvtph_ps(bits); }
DEBLURKIT_INLINE Vector<float> from_bits(__m256i bits, BFloat16) {
  return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(bits), 16));
}
DEBLURKIT_INLINE __m256i to_bits(Vector<float> vector, Half) {
  return _mm512_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT);
}
DEBLURKIT_INLINE __m256i to_bits(Vector<float> vector, BFloat16) {
#if defined(__AVX512BF16__)
  return (__m256i)_mm512_cvtneps_pbh(vector);
#else
  return _mm512_cvtepi32_epi16((__m512i)bfloat16_bits(vector));
#endif
}

#elif DEBLURKIT_VECTOR_BYTES == 32

DEBLURKIT_INLINE __m128i load_bits(const void* from, Whole) { return _mm_loadu_si128((const __m128i*)from); }
DEBLURKIT_INLINE void store_bits(void* to, __m128i bits, Whole) { _mm_storeu_si128((__m128i*)to, bits); }

DEBLURKIT_INLINE Vector<float> from_bits(__m128i bits, Half) { return _mm256_cvtph_ps(bits); }
DEBLURKIT_INLINE Vector<float> from_bits(__m128i bits, BFloat16) {
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
}
DEBLURKIT_INLINE __m128i to_bits(Vector<float> vector, Half) {
  return _mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT);
}
DEBLURKIT_INLINE __m128i to_bits(Vector<float> vector, BFloat16) {
  const auto bits = (__m256i)bfloat16_bits(vector);
  return _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
}

#endif

#if DEBLURKIT_VECTOR_BYTES > 16
DEBLURKIT_INLINE Vector<float> load(const Half* from, Whole all) { return from_bits(load_bits(from, all), Half{}); }
DEBLURKIT_INLINE Vector<float> load(const BFloat16* from, Whole all) {
  return from_bits(load_bits(from, all), BFloat16{});
}
DEBLURKIT_INLINE void store(Half* to, Vector<float> vector, Whole all) { store_bits(to, to_bits(vector, Half{}), all); }
DEBLURKIT_INLINE void store(BFloat16* to, Vector<float> vector, Whole all) {
  store_bits(to, to_bits(vector, BFloat16{}), all);
}
#endif

#if DEBLURKIT_VECTOR_BYTES == 64

template <class T>
DEBLURKIT_INLINE Vector<T> load(const T* from, Partial part) {
  if constexpr (std::is_same_v<T, double>) {
    return _mm512_maskz_loadu_pd(static_cast<__mmask8>(mask(part)), from);
  } else if constexpr (std::is_same_v<T, float>) {
    return _mm512_maskz_loadu_ps(mask(part), from);
  } else {
    return from_bits(load_bits(from, part), T{});
  }
}

template <class T>
DEBLURKIT_INLINE void store(T* to, Vector<T> vector, Partial part) {
  if constexpr (std::is_same_v<T, double>) {
    _mm512_mask_storeu_pd(to, static_cast<__mmask8>(mask(part)), vector);
  } else if constexpr (std::is_same_v<T, float>) {
    _mm512_mask_storeu_ps(to, mask(part), vector);
  } else {
    store_bits(to, to_bits(vector, T{}), part);
  }
}

#else

template <class T>
Vector<T> load(const T* from, Partial part) {
  if (part.lanes >= kLanes<T>) return load(from, Whole{});
  T lanes[kLanes<T>] = {};
  std::memcpy(lanes, from, part.lanes * sizeof(T));
  return load(static_cast<const T*>(lanes), Whole{});
}

template <class T>
void store(T* to, Vector<T> vector, Partial part) {
  if (part.lanes >= kLanes<T>) return store(to, vector, Whole{});
  T lanes[kLanes<T>];
  store(lanes, vector, Whole{});
  std::memcpy(to, lanes, part.lanes * sizeof(T));
}

#if DEBLURKIT_VECTOR_BYTES == 32
DEBLURKIT_INLINE __m256i mask(Partial part) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(part.lanes), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
DEBLURKIT_INLINE Vector<float> load(const float* from, Partial part) { return _mm256_maskload_ps(from, mask(part)); }

// AVX2's masked store is microcoded on AMD processors, and slower than these.
DEBLURKIT_INLINE void store(float* to, Vector<float> vector, Partial part) {
  if (part.lanes >= 8) return store(to, vector, Whole{});
  __m128 rest = _mm256_castps256_ps128(vector);
  if (part.lanes & 4) _mm_storeu_ps(to, rest), rest = _mm256_extractf128_ps(vector, 1), to += 4;
  if (part.lanes & 2) _mm_storel_pi(reinterpret_cast<__m64*>(to), rest), rest = _mm_movehl_ps(rest, rest), to += 2;
  if (part.lanes & 1) _mm_store_ss(to, rest);
}
#endif

#endif

// Calls body(index, Whole or Partial) for each vector of T in [0, count).
template <class T, class Body>
DEBLURKIT_INLINE void for_each_vector(int64_t count, Body body) {
  int64_t index = 0;
  for (; index + kLanes<T> <= count; index += kLanes<T>) body(index, Whole{});
  if (index < count) body(index, Partial{static_cast<int>(count - index)});
}

template <class From, class To>
DEBLURKIT_INLINE void convert(const From* from, To* to, int64_t count) {
  for_each_vector<To>(count, [&](int64_t i, auto part) DEBLURKIT_LAMBDA { store(to + i, load(from + i, part), part); });
}

template <class T>
DEBLURKIT_INLINE void clear(T* to, int64_t count) {
  for_each_vector<T>(count, [&](int64_t i, auto part) DEBLURKIT_LAMBDA { store(to + i, Vector<T>{}, part); });
}

DEBLURKIT_INLINE void prefetch([[maybe_unused]] const void* address) {
#if defined(DEBLURKIT_VECTORS)
  __builtin_prefetch(address);
#endif
}

// For a pass that streams through memory: the hardware's own prefetcher starts afresh on every small page.
DEBLURKIT_INLINE void prefetch_stream(const void* position) { prefetch(static_cast<const char*>(position) + 4096); }

// Short rows that are read side by side are still one stream in memory. While the `size` elements at `rows` are in use,
// this asks for those that follow, in address order: `vectors` of them, from the offset `done`.
template <class T>
DEBLURKIT_INLINE void prefetch_next_rows(const T* rows, int64_t size, int64_t done, int vectors) {
  for (int i = 0; i < vectors * kLanes<T>; i += 64 / sizeof(T)) prefetch(rows + size + done + i);
}

// Lane i of the result is lane Pick::lane(i, lanes) of `first` followed by `second`, wrapping round.
template <class Pick, class S, int... I>
DEBLURKIT_INLINE Vector<S> shuffle(Vector<S> first, Vector<S> second, std::integer_sequence<int, I...>) {
#if defined(__clang__)
  return __builtin_shufflevector(first, second, (Pick::lane(I, kLanes<S>) % (2 * kLanes<S>))...);
#elif defined(DEBLURKIT_VECTORS)
  using Index = typename VectorOf<std::conditional_t<sizeof(S) == 8, int64_t, int32_t>>::type;
  return __builtin_shuffle(first, second, Index{Pick::lane(I, kLanes<S>)...});
#else
  return Pick::lane(0, 1) == 0 ? first : second;
#endif
}

// Replaces both vectors by the two halves, Pick<0> and Pick<1>, of a permutation of their lanes.
template <template <int> class Pick, class S>
DEBLURKIT_INLINE void permute(Vector<S>& first, Vector<S>& second) {
  constexpr auto lanes = std::make_integer_sequence<int, kLanes<S>>{};
  const Vector<S> low = shuffle<Pick<0>, S>(first, second, lanes);
  second = shuffle<Pick<1>, S>(first, second, lanes);
  first = low;
}

// Consecutive elements to the even ones and the odd ones.
template <int Side>
struct Unzip {
  static constexpr int lane(int index, int) { return 2 * index + Side; }
};

// The inverse of Unzip.
template <int Side>
struct Zip {
  static constexpr int lane(int index, int lanes) {
    return (Side * lanes + index) / 2 + (Side * lanes + index) % 2 * lanes;
  }
};

}  // namespace deblurkit::DEBLURKIT_ISA
