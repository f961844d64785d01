// The AVX-512 instructions that csrc/cpu names, lane by lane, for a processor with only AVX2. The compiler splits the
// rest of the 64-byte vector arithmetic by itself.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

// These must follow the compiler's own header, which would take them for real.
#define __AVX512F__ 1
#define __AVX512BW__ 1
#define __AVX512VL__ 1
#define __AVX512BF16__ 1

namespace avx512_emulator {

typedef uint32_t Words __attribute__((vector_size(64)));
typedef uint16_t Halves __attribute__((vector_size(32)));

// Lanes outside the mask are not touched, so they may lie outside the buffer.
template <class Vector, class Lane>
inline Vector masked_load(unsigned mask, const void* from) {
  Vector vector{};
  for (size_t at = 0; at < sizeof(Vector); at += sizeof(Lane), mask >>= 1) {
    if (mask & 1) std::memcpy(reinterpret_cast<char*>(&vector) + at, static_cast<const char*>(from) + at, sizeof(Lane));
  }
  return vector;
}

template <class Lane, class Vector>
inline void masked_store(void* to, unsigned mask, const Vector& vector) {
  for (size_t at = 0; at < sizeof(Vector); at += sizeof(Lane), mask >>= 1) {
    if (mask & 1) std::memcpy(static_cast<char*>(to) + at, reinterpret_cast<const char*>(&vector) + at, sizeof(Lane));
  }
}

inline void stream(__m512i* to, __m512i vector) {
  if (reinterpret_cast<uintptr_t>(to) % sizeof(vector) != 0) std::abort();
  std::memcpy(to, &vector, sizeof(vector));
}

inline __m512 from_float16(__m256i bits) {
  const __m256 halves[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(bits)),
                           _mm256_cvtph_ps(_mm256_extracti128_si256(bits, 1))};
  return __builtin_bit_cast(__m512, halves);
}

template <int Rounding>
inline __m256i to_float16(__m512 vector) {
  __m256 halves[2];
  std::memcpy(halves, &vector, sizeof(vector));
  return _mm256_set_m128i(_mm256_cvtps_ph(halves[1], Rounding), _mm256_cvtps_ph(halves[0], Rounding));
}

// The bfloat16 instructions take subnormal numbers for zeros.
inline Words flushed(Words bits) { return (bits & 0x7f800000u) == 0 ? bits & 0x80000000u : bits; }

inline Halves to_bfloat16(__m512 vector) {
  const Words bits = flushed((Words)vector);
  const Words rounded = vector != vector ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1u);
  return __builtin_convertvector(rounded >> 16, Halves);
}

inline __m512 add_pair_products(__m512 sum, Words left, Words right) {
  sum += (__m512)flushed(left & 0xffff0000u) * (__m512)flushed(right & 0xffff0000u);
  return (__m512)flushed((Words)(sum + (__m512)flushed(left << 16) * (__m512)flushed(right << 16)));
}

}  // namespace avx512_emulator

#undef _mm512_cvtps_ph
#undef _mm512_slli_epi32
#define _mm256_maskz_loadu_epi16 avx512_emulator::masked_load<__m256i, uint16_t>
#define _mm512_maskz_loadu_ps avx512_emulator::masked_load<__m512, float>
#define _mm512_maskz_loadu_pd avx512_emulator::masked_load<__m512d, double>
#define _mm256_mask_storeu_epi16 avx512_emulator::masked_store<uint16_t>
#define _mm512_mask_storeu_ps avx512_emulator::masked_store<float>
#define _mm512_mask_storeu_pd avx512_emulator::masked_store<double>
#define _mm512_stream_si512 avx512_emulator::stream
#define _mm512_cvtph_ps avx512_emulator::from_float16
#define _mm512_cvtps_ph(vector, rounding) avx512_emulator::to_float16<rounding>(vector)
#define _mm512_cvtneps_pbh avx512_emulator::to_bfloat16
#define _mm512_dpbf16_ps(sum, left, right) \
  avx512_emulator::add_pair_products(sum, (avx512_emulator::Words)(left), (avx512_emulator::Words)(right))
#define _mm512_castsi512_ps(bits) ((__m512)(bits))
#define _mm512_slli_epi32(bits, count) ((__m512i)((avx512_emulator::Words)(bits) << (count)))
#define _mm512_cvtepu16_epi32(bits) \
  ((__m512i) __builtin_convertvector((avx512_emulator::Halves)(bits), avx512_emulator::Words))
#define _mm512_cvtepi32_epi16(bits) \
  ((__m256i) __builtin_convertvector((avx512_emulator::Words)(bits), avx512_emulator::Halves))
