// The four element types, and the type that each accumulates in.
#pragma once

#include <cstring>
#include <type_traits>

#include "common/arithmetic.h"
#include "common/view.h"

namespace deblurkit::DEBLURKIT_ISA {

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

template <class T>
using Accumulator = std::conditional_t<std::is_same_v<std::remove_const_t<T>, double>, double, float>;

template <class T>
constexpr Dtype kDtype = std::is_same_v<T, double>     ? Dtype::float64
                         : std::is_same_v<T, float>    ? Dtype::float32
                         : std::is_same_v<T, BFloat16> ? Dtype::bfloat16
                                                       : Dtype::float16;

template <class To, class From>
DEBLURKIT_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

DEBLURKIT_INLINE double widen(double value) { return value; }
DEBLURKIT_INLINE float widen(float value) { return value; }
DEBLURKIT_INLINE float widen(BFloat16 value) { return bit_cast<float>(uint32_t{value.bits} << 16); }

DEBLURKIT_INLINE float widen(Half value) {
  const uint32_t magnitude = value.bits & 0x7fffu, sign = uint32_t{value.bits & 0x8000u} << 16;
  const uint32_t subnormal = bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24f);
  const uint32_t rebiased = (magnitude << 13) + ((magnitude >= 0x7c00u ? 255u - 31u : 127u - 15u) << 23);
  return bit_cast<float>(sign | (magnitude < 0x400u ? subnormal : rebiased));
}

// Rounds to nearest, ties to even.
template <class T>
DEBLURKIT_INLINE T narrow(Accumulator<T> value) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const uint32_t bits = bit_cast<uint32_t>(value);
    return {static_cast<uint16_t>(value != value ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (std::is_same_v<T, Half>) {
    const uint32_t bits = bit_cast<uint32_t>(value), magnitude = bits & 0x7fffffffu;
    // Floats near 0.5 are spaced as subnormal halves are, so this addition does the rounding.
    const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5f) - bit_cast<uint32_t>(0.5f);
    const uint32_t normal = (magnitude - ((127u - 15u) << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
    const uint32_t number = magnitude < bit_cast<uint32_t>(0x1p-14f) ? subnormal : lesser(normal, 0x7c00u);
    return {static_cast<uint16_t>((bits >> 16 & 0x8000u) | (value != value ? 0x7e00u : number))};
  } else {
    return value;
  }
}

// Calls body(T{}) with the element type of `dtype`, which must be one that accumulates in S.
template <class S, class Body>
DEBLURKIT_INLINE void with_type_summed_in(Dtype dtype, Body body) {
  if constexpr (std::is_same_v<S, double>) {
    body(double{});
  } else if (dtype == Dtype::float32) {
    body(float{});
  } else if (dtype == Dtype::bfloat16) {
    body(BFloat16{});
  } else {
    body(Half{});
  }
}

// Calls body(T{}) with the element type of `dtype`.
template <class Body>
DEBLURKIT_INLINE void with_type(Dtype dtype, Body body) {
  if (dtype == Dtype::float64) return with_type_summed_in<double>(dtype, body);
  with_type_summed_in<float>(dtype, body);
}

}  // namespace deblurkit::DEBLURKIT_ISA
