// The half-precision types, on the CPU kernels' conversions.
#pragma once

#include <array>

#define DEBLURKIT_ISA emulated
#include "cpu/scalar.h"

struct __half {
  uint16_t bits;
};

inline float __half2float(__half value) { return widen(deblurkit::emulated::Half{value.bits}); }
inline __half __float2half_rn(float value) {
  return {deblurkit::emulated::narrow<deblurkit::emulated::Half>(value).bits};
}
inline std::array<__half, 2> __floats2half2_rn(float first, float second) {
  return {__float2half_rn(first), __float2half_rn(second)};
}
