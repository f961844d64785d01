// Filters, or their gradient, in device memory: (B, N, 2k+1, C, H, W) with any strides.
#pragma once

#include "cuda/packet.cuh"

namespace deblurkit::gpu {

// The kernels that are written for k = 3 alone name its taps.
enum Tap { kAbove, kLevel, kBelow, kLeft, kCentre, kRight, kBias, kTaps };

// Those kernels move four elements at a time where they can, which is a wide packet of a state.
constexpr int kQuad = 4;

template <class T>
struct FilterMap {
  T* data;
  int64_t stride[6];

  static FilterMap of(const View& view) {
    const int64_t* stride = view.stride;
    return {static_cast<T*>(view.data), {stride[0], stride[1], stride[2], stride[3], stride[4], stride[5]}};
  }

  // The first tap of the first iteration, and the distance from there to another.
  DEBLURKIT_DEVICE T* at(int64_t image, int64_t channel, int64_t y, int64_t x) const {
    return data + image * stride[0] + channel * stride[3] + y * stride[4] + x * stride[5];
  }
  DEBLURKIT_DEVICE int64_t tap(int64_t n, int index) const { return n * stride[1] + index * stride[2]; }
};

// Whether aligned quads tile the axes from `first` to `last`, which must be dense. An absent map is no obstacle.
template <class T>
bool fits_quads(const View& map, int first, int last) {
  if (!map.data) return true;
  int64_t run = 1;
  for (int axis = last; axis >= first; run *= map.size[axis--]) {
    if (map.size[axis] > 1 && map.stride[axis] != run) return false;
  }
  for (int axis = 0; axis < 6; ++axis) {
    if ((axis < first || axis > last) && map.size[axis] > 1 && map.stride[axis] % kQuad != 0) return false;
  }
  return fits_packets<T, kQuad>(run, {map.data});
}

// Whether the kernels for k = 3 take these filters. If so, calls body(T{}) with their type and returns its answer.
template <class Body>
bool with_three_taps(const View& filters, Body body) {
  bool done = false;
  with_type(filters.dtype, [&](auto element) {
    if constexpr (sizeof(element) < 8) done = filters.size[2] == kTaps && filters.size[1] > 0 && body(element);
  });
  return done;
}

}  // namespace deblurkit::gpu
