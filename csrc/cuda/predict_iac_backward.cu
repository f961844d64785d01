// The weight's gradient sums over pixels and the guide's over channels, so no tile can finish either by itself. The
// filters' gradient is written out for the caller to multiply, a few iterations at a time.
#include "cuda/chain_backward.cuh"
#include "cuda/predicted_filters.cuh"

namespace deblurkit::gpu {

void predict_iac_backward(const Context& context, View grad, View guide, View weight, View bias, View history,
                          View grad_x, View grad_filters, int kernel_size, double slope, const Absorb& absorb) {
  const int64_t channels = grad.size[1], pixel = grad_filters.size[1], row = grad.size[3] * pixel;
  const int64_t iteration = (2 * kernel_size + 1) * channels;
  with_type_and_kernel_size(guide.dtype, kernel_size, [&](auto element, auto size) {
    using T = decltype(element);
    using Filters = PredictedFilters<T, decltype(size)::value>;
    const FilterMap<T> reused{static_cast<T*>(grad_filters.data),
                              {grad.size[2] * row, iteration, channels, 1, row, pixel}};
    auto chain = backward_chain(context, Filters::of(guide, weight, bias), reused, Filters::tiling(grad, kernel_size),
                                grad, history, grad_x, slope);
    if (chain.iterations == 0) return launch_backward(context, chain);
    for (; chain.last > 0; chain.last = chain.first) {
      chain.first = greater<int64_t>(chain.last - pixel / iteration, 0);
      launch_backward(context, chain);
      absorb(chain.first, chain.last);
    }
  });
}

}  // namespace deblurkit::gpu
