// Threads walk along the rows, with the vertical pass of three pixels in hand.
#include "cuda/iac_paths.h"
#include "cuda/walk.cuh"

namespace deblurkit::gpu {
namespace {

template <class T>
struct Job {
  Walks walks;
  FilterMap<T> filters;
  States<float> states;
  View x, out;
  int iterations;
};

template <class T, int P>
DEBLURKIT_DEVICE void iterate(const Job<T>& job, const Stretch& walk, int n) {
  using Values = Packet<float, P>;
  const Walks& walks = job.walks;
  const int y = walk.across;
  const int64_t row = walks.in_state(walk, y, 0), line = int64_t{walks.width} * walks.channels;
  const int64_t up = y > 0 ? -line : 0, down = y + 1 < walks.height ? line : 0;
  const T* filters = job.filters.at(walk.image, walk.channel, y, 0);
  const float slope = job.states.slope_at(n);
  const auto tap = [&](int index, int x) {
    return Packet<T, P>::read_once(filters + x * job.filters.stride[5] + job.filters.tap(n, index));
  };
  const auto vertical = [&](int column) {
    const int x = replicate(column, walks.width);
    const float* input = job.states.at(n) + row + int64_t{x} * walks.channels;
    const Values above = Values::read(input + up), level = Values::read(input), below = Values::read(input + down);
    const Packet<T, P> taps[] = {tap(kAbove, x), tap(kLevel, x), tap(kBelow, x)};
    return Values::of([&](int i) {
      return taps[0][i] * leaky_relu(above[i], slope) + taps[1][i] * leaky_relu(level[i], slope) +
             taps[2][i] * leaky_relu(below[i], slope);
    });
  };

  Values left = vertical(walk.begin - 1), centre = vertical(walk.begin);
#pragma unroll 1
  for (int x = walk.begin; x < walk.end; ++x) {
    const Packet<T, P> taps[] = {tap(kLeft, x), tap(kCentre, x), tap(kRight, x), tap(kBias, x)};
    const Values right = vertical(x + 1);
    const Values sum = Values::of(
        [&](int i) { return taps[3][i] + taps[0][i] * left[i] + taps[1][i] * centre[i] + taps[2][i] * right[i]; });
    const bool last = n + 1 == job.iterations;
    if (!last || job.states.all_kept) sum.write(job.states.at(n + 1) + row + int64_t{x} * walks.channels);
    if (last)
      write_channels(job.out, walk, y, x, Values::of([&](int i) { return leaky_relu(sum[i], job.states.slope); }));
    left = centre, centre = right;
  }
}

template <class T, int P>
__global__ void __launch_bounds__(kThreads, 4) walk_forward_kernel(const __grid_constant__ Job<T> job) {
  job.walks.template for_each<P>([&](const Stretch& walk) {
    for (int x = walk.begin; x < walk.end; ++x) {
      read_channels<P>(job.x, walk, walk.across, x).write(job.states.at(0) + job.walks.in_state(walk, walk.across, x));
    }
  });
  for (int n = 0; n < job.iterations; ++n) {
    cooperative_groups::this_grid().sync();
    job.walks.template for_each<P>([&](const Stretch& walk) { iterate<T, P>(job, walk, n); });
  }
}

}  // namespace

bool walk_forward(const Context& context, const View& x, const View& filters, const View& out, const View& history,
                  double slope) {
  return is_walkable(x) && with_three_taps(filters, [&](auto element) {
           using T = decltype(element);
           const Job<T> job{
               {},  FilterMap<T>::of(filters),        states_in<float>(context, history, elements_of(x), slope), x,
               out, static_cast<int>(filters.size[1])};
           if (fits_quads<T>(filters, 3, 3)) {
             launch_walks<kQuad>(context, walk_forward_kernel<T, kQuad>, x, 3, job);
           } else {
             launch_walks<1>(context, walk_forward_kernel<T, 1>, x, 3, job);
           }
           return true;
         });
}

}  // namespace deblurkit::gpu
