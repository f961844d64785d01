// The tile kernels' source of filters for iac.
#pragma once

#include "cuda/filter_map.cuh"
#include "cuda/iac_tile.cuh"

namespace deblurkit::gpu {

// K is the kernel size, or 0 for any.
template <class T, int K>
struct StoredFilters {
  using Element = T;
  using S = Accumulator<T>;
  static constexpr int kKernelSize = K;
  static constexpr int kItems = K ? 4 : 1;  // sites a thread; large kernels exchange more values for each
  static constexpr int kBlocksPerProcessor = sizeof(S) == 4 ? 3 : 2;

  FilterMap<T> map;

  static Tiling tiling(const View& x, int kernel_size, bool channels_last) {
    constexpr int kFewestSlots = 32, kSites = kItems * kThreads;
    const Planes planes = Planes::dense(x, channels_last);
    int lane_shift = 0;
    while (1 << lane_shift < planes.lanes && kSites >> lane_shift > kFewestSlots) ++lane_shift;
    return Tiling::of(planes, x.size[1], kernel_size, kSites >> lane_shift, lane_shift, false);
  }

  static int shared_bytes(int exchanged_values) { return exchanged_values * kItems * kThreads * sizeof(S); }

  DEBLURKIT_DEVICE void prepare(const Tiling&, const Tile&, int64_t, int) const {}

  // Each filter is needed once, so the load tells the cache to drop it first and keep the states.
  DEBLURKIT_DEVICE S tap(const Tiling&, int64_t n, int index, const Site& site) const {
    return Packet<T, 1>::read_once(map.at(site.image, site.channel, site.y, site.x) + map.tap(n, index))[0];
  }

  DEBLURKIT_DEVICE Exchange<S> exchange(const Tiling& tiling, int) const {
    return {reinterpret_cast<S*>(shared_memory()), kItems * kThreads, 1 << tiling.lane_shift};
  }
};

}  // namespace deblurkit::gpu
