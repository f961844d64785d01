// The four element types, and the type that each accumulates in.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "cuda/launch.cuh"

namespace deblurkit::gpu {

template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, double>, double, float>;

DEBLURKIT_DEVICE double widen(double value) { return value; }
DEBLURKIT_DEVICE float widen(float value) { return value; }
DEBLURKIT_DEVICE float widen(__half value) { return __half2float(value); }
DEBLURKIT_DEVICE float widen(__nv_bfloat16 value) { return __bfloat162float(value); }

template <class T>
DEBLURKIT_DEVICE T narrow(Accumulator<T> value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half_rn(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __float2bfloat16_rn(value);
  } else {
    return value;
  }
}

// Two conversions to half precision in one instruction.
template <class T>
DEBLURKIT_DEVICE auto narrow_pair(float first, float second) {
  if constexpr (std::is_same_v<T, __half>) {
    return __floats2half2_rn(first, second);
  } else {
    return __floats2bfloat162_rn(first, second);
  }
}

// Calls body(T{}) with the element type of `dtype`.
template <class Body>
void with_type(Dtype dtype, Body body) {
  switch (dtype) {
    case Dtype::float16: return body(__half{});
    case Dtype::bfloat16: return body(__nv_bfloat16{});
    case Dtype::float32: return body(float{});
    case Dtype::float64: return body(double{});
  }
}

// Calls body(data) with the typed data of a tensor whose type, known only at run time, accumulates in S.
template <class S, class Body>
DEBLURKIT_DEVICE void with_data(const View& view, Body body) {
  if (sizeof(S) == 8 || view.dtype == Dtype::float32) return body(static_cast<S*>(view.data));
  if constexpr (sizeof(S) == 4) {
    if (view.dtype == Dtype::float16) return body(static_cast<__half*>(view.data));
    body(static_cast<__nv_bfloat16*>(view.data));
  }
}

template <class T>
DEBLURKIT_DEVICE void assign(T& element, Accumulator<T> value) {
  element = narrow<T>(value);
}

template <class S>
DEBLURKIT_DEVICE S read_element(const View& view, int64_t offset) {
  S value = 0;
  with_data<S>(view, [&](auto* data) { value = widen(data[offset]); });
  return value;
}

template <class S>
DEBLURKIT_DEVICE void write_element(const View& view, int64_t offset, S value) {
  with_data<S>(view, [&](auto* data) { assign(data[offset], value); });
}

DEBLURKIT_DEVICE int64_t offset_in(const View& map, int64_t image, int64_t channel, int64_t y, int64_t x) {
  return image * map.stride[0] + channel * map.stride[1] + y * map.stride[2] + x * map.stride[3];
}

}  // namespace deblurkit::gpu
