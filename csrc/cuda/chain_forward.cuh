// All of IAC's iterations in one launch, with StoredFilters or PredictedFilters.
#pragma once

#include <cooperative_groups.h>

#include "cuda/history.cuh"
#include "cuda/iac_tile.cuh"

namespace deblurkit::gpu {

template <class Filters>
struct ForwardChain {
  using S = typename Filters::S;

  Filters filters;
  Tiling tiling;
  States<S> states;
  View x, out;
  int64_t iterations;

  DEBLURKIT_DEVICE void iterate(const Tile& tile, int64_t n) const {
    const int size = Filters::kKernelSize ? Filters::kKernelSize : tiling.kernel_size, radius = size / 2;
    const S* input = states.at(n);
    const Exchange<S> vertical = filters.exchange(tiling, 0);
    filters.prepare(tiling, tile, n, 2 * size + 1);

    // Stored filters are far away, so a thread asks for all its taps at once and holds the later ones in registers.
    constexpr int kBatch = Filters::kKernelSize ? 4 : 1;
    constexpr bool kHold = Filters::kKernelSize && Filters::kItems == kBatch;
    S held[kBatch][Filters::kKernelSize + 1];

    for_each_batch<Filters, kBatch>(tiling, tile, [&](const Site* sites) {
      S sums[kBatch] = {};
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        for (int tap = 0; tap < size; ++tap) {
          const S sample = leaky_relu(input[tiling.below(sites[i], tap - radius)], states.slope_at(n));
          sums[i] += filters.tap(tiling, n, tap, sites[i]) * sample;
        }
        for (int tap = 0; kHold && tap <= size; ++tap) held[i][tap] = filters.tap(tiling, n, size + tap, sites[i]);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) vertical.at(0, sites[i].slot, sites[i].tile_lane) = sums[i];
    });
    __syncthreads();

    for_each_batch<Filters, kBatch>(tiling, tile, [&](const Site* sites) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const Site& site = sites[i];
        const auto later = [&](int tap) { return kHold ? held[i][tap] : filters.tap(tiling, n, size + tap, site); };
        S sum = later(size);
        for (int tap = 0; tap < size; ++tap) {
          sum += later(tap) * vertical.at(0, tiling.beside(site, tap - radius), site.tile_lane);
        }
        if (site.owned) states.at(n + 1)[site.offset] = sum;
      }
    });
    __syncthreads();
  }
};

template <class Filters>
__global__ void __launch_bounds__(kThreads, Filters::kBlocksPerProcessor) forward_kernel(ForwardChain<Filters> chain) {
  using S = typename Filters::S;
  const Tiling& tiling = chain.tiling;
  tiling.for_each_owned_site([&](const Site& site) {
    const bool padding = site.channel >= tiling.channels;
    chain.states.at(0)[site.offset] = padding ? S(0) : read_element<S>(chain.x, site.offset_in(chain.x));
  });
  for (int64_t n = 0; n < chain.iterations; ++n) {
    cooperative_groups::this_grid().sync();
    tiling.for_each_tile([&](const Tile& tile) { chain.iterate(tile, n); });
  }
  // Each thread reads what it wrote itself, so this needs no barrier.
  tiling.for_each_owned_site([&](const Site& site) {
    if (site.channel >= tiling.channels) return;
    const S result =
        leaky_relu(chain.states.at(chain.iterations)[site.offset], chain.states.slope_at(chain.iterations));
    write_element(chain.out, site.offset_in(chain.out), result);
  });
}

template <class Filters>
void launch_forward(const Context& context, const Filters& filters, const Tiling& tiling, int64_t iterations,
                    const View& x, const View& out, const View& history, double slope) {
  using S = typename Filters::S;
  const auto states = states_in<S>(context, history, tiling.state_size, slope);
  launch_resident(context, forward_kernel<Filters>, tiling.tiles, {kThreads, Filters::shared_bytes(1)},
                  ForwardChain<Filters>{filters, tiling, states, x, out, iterations});
}

}  // namespace deblurkit::gpu
