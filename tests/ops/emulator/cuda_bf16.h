#pragma once

#include "cuda_fp16.h"

struct __nv_bfloat16 {
  uint16_t bits;
};

inline float __bfloat162float(__nv_bfloat16 value) { return widen(deblurkit::emulated::BFloat16{value.bits}); }
inline __nv_bfloat16 __float2bfloat16_rn(float value) {
  return {deblurkit::emulated::narrow<deblurkit::emulated::BFloat16>(value).bits};
}
inline std::array<__nv_bfloat16, 2> __floats2bfloat162_rn(float first, float second) {
  return {__float2bfloat16_rn(first), __float2bfloat16_rn(second)};
}
