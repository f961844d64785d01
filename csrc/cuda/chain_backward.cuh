// IAC's backward pass, with StoredFilters or PredictedFilters.
//
// The adjoint of reading a neighbour is adding to it. To need no atomics, each tap leaves what it would add at its own
// pixel, and the neighbour gathers it: from shared memory along a row, and one iteration later down a column.
#pragma once

#include <cooperative_groups.h>

#include "cuda/filter_map.cuh"
#include "cuda/history.cuh"
#include "cuda/iac_tile.cuh"

namespace deblurkit::gpu {

// Sums sent(tap, distance to the sender) over the pixels whose tap read `position`, on an axis of `length`.
template <class S, class Sent>
DEBLURKIT_DEVICE S gather(int position, int length, int size, Sent sent) {
  const int radius = size / 2;
  S sum = 0;
  for (int tap = 0; tap < size; ++tap) {
    const int sender = position + radius - tap;
    if (sender >= 0 && sender < length) sum += sent(tap, radius - tap);
  }
  if (position > 0 && position < length - 1) return sum;
  // A border pixel also stood in for every pixel past it.
  for (int reach = 1; reach <= radius; ++reach) {
    for (int distance = 0; distance < reach && distance < length; ++distance) {
      if (position == 0) sum += sent(radius - reach, distance);
      if (position == length - 1) sum += sent(radius + reach, -distance);
    }
  }
  return sum;
}

template <class Filters>
struct BackwardChain {
  using T = typename Filters::Element;
  using S = typename Filters::S;

  Filters filters;
  FilterMap<T> grad_filters;  // of this launch's iterations; null if not wanted
  Tiling tiling;
  States<S> states;
  States<S> sent;  // to state n by each vertical tap of iteration n
  View grad, grad_x;
  int64_t iterations;
  int64_t first, last;  // this launch runs iterations last - 1 down to first

  DEBLURKIT_DEVICE int kernel_size() const { return Filters::kKernelSize ? Filters::kKernelSize : tiling.kernel_size; }

  // The gradient of state n after its activation.
  DEBLURKIT_DEVICE S gradient(int64_t n, const Site& site) const {
    if (n == iterations) return site.channel < tiling.channels ? read_element<S>(grad, site.offset_in(grad)) : S(0);
    return gather<S>(site.y, tiling.height, kernel_size(), [&](int tap, int distance) {
      return sent.at(n)[tap * tiling.state_size + site.offset + distance * tiling.line];
    });
  }

  DEBLURKIT_DEVICE S grad_before_activation(int64_t n, const Site& site) const {
    return leaky_relu_gradient(gradient(n, site), states.at(n)[site.offset], states.slope);
  }

  DEBLURKIT_DEVICE S input(int64_t n, const Site& site, int reach) const {
    return leaky_relu(states.at(n)[tiling.below(site, reach)], states.slope_at(n));
  }

  // Exchanges what each horizontal tap sends back, then the vertical pass's result.
  DEBLURKIT_DEVICE void share(int64_t n, const Site& site, const Exchange<S>& exchange) const {
    const int size = kernel_size();
    const S grad_total = grad_before_activation(n + 1, site);
    S vertical = 0;
    for (int tap = 0; tap < size; ++tap) {
      vertical += filters.tap(tiling, n, tap, site) * input(n, site, tap - size / 2);
      exchange.at(tap, site.slot, site.tile_lane) = filters.tap(tiling, n, size + tap, site) * grad_total;
    }
    exchange.at(size, site.slot, site.tile_lane) = vertical;
  }

  DEBLURKIT_DEVICE void finish(int64_t n, const Site& site, const Exchange<S>& exchange) const {
    const int size = kernel_size(), radius = size / 2;
    const S grad_vertical = gather<S>(site.x, tiling.width, size, [&](int tap, int distance) {
      return exchange.at(tap, site.slot + distance, site.tile_lane);
    });
    for (int tap = 0; tap < size; ++tap) {
      sent.at(n)[tap * tiling.state_size + site.offset] = filters.tap(tiling, n, tap, site) * grad_vertical;
    }
    if (!grad_filters.data || site.channel >= tiling.channels) return;
    const S grad_total = grad_before_activation(n + 1, site);
    T* to = grad_filters.at(site.image, site.channel, site.y, site.x);
    for (int tap = 0; tap < size; ++tap) {
      const S vertical = exchange.at(size, tiling.beside(site, tap - radius), site.tile_lane);
      assign(to[grad_filters.tap(n - first, tap)], grad_vertical * input(n, site, tap - radius));
      assign(to[grad_filters.tap(n - first, size + tap)], grad_total * vertical);
    }
    assign(to[grad_filters.tap(n - first, 2 * size)], grad_total);
  }

  DEBLURKIT_DEVICE void iterate(const Tile& tile, int64_t n) const {
    const Exchange<S> exchange = filters.exchange(tiling, kernel_size());
    filters.prepare(tiling, tile, n, 2 * kernel_size());  // no gradient depends on the value of the bias

    constexpr int kBatch = Filters::kKernelSize ? 2 : 1;
    for_each_batch<Filters, kBatch>(tiling, tile, [&](const Site* sites) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) share(n, sites[i], exchange);
    });
    __syncthreads();
    for_each_batch<Filters, 1>(tiling, tile, [&](const Site* site) {
      if (site->owned) finish(n, *site, exchange);
    });
    __syncthreads();
  }
};

template <class Filters>
__global__ void __launch_bounds__(kThreads, Filters::kBlocksPerProcessor)
    backward_kernel(BackwardChain<Filters> chain) {
  for (int64_t n = chain.last - 1; n >= chain.first; --n) {
    chain.tiling.for_each_tile([&](const Tile& tile) { chain.iterate(tile, n); });
    cooperative_groups::this_grid().sync();
  }
  if (chain.first > 0) return;
  chain.tiling.for_each_owned_site([&](const Site& site) {
    if (site.channel >= chain.tiling.channels) return;
    write_element(chain.grad_x, site.offset_in(chain.grad_x), chain.gradient(0, site));
  });
}

// A chain set to run every iteration.
template <class Filters>
BackwardChain<Filters> backward_chain(const Context& context, const Filters& filters,
                                      const FilterMap<typename Filters::Element>& grad_filters, const Tiling& tiling,
                                      const View& grad, const View& history, const View& grad_x, double slope) {
  using S = typename Filters::S;
  const int64_t iterations = history.size[0] - 1, sent_size = tiling.kernel_size * tiling.state_size;
  const auto states = states_in<S>(context, history, tiling.state_size, slope);
  const States<S> sent{scratch<S>(context, 2 * sent_size), sent_size, false, 1};
  return {filters, grad_filters, tiling, states, sent, grad, grad_x, iterations, 0, iterations};
}

template <class Filters>
void launch_backward(const Context& context, const BackwardChain<Filters>& chain) {
  launch_resident(context, backward_kernel<Filters>, chain.tiling.tiles,
                  {kThreads, Filters::shared_bytes(chain.tiling.kernel_size + 1)}, chain);
}

}  // namespace deblurkit::gpu
