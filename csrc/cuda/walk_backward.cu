// Threads walk down the columns, so what a vertical tap sends back stays in registers. Along a row, a thread takes
// over the two neighbours' taps that read its pixel: it loads them, and stores their gradients.
#include "cuda/iac_paths.h"
#include "cuda/walk.cuh"

namespace deblurkit::gpu {
namespace {

template <class T>
struct Job {
  Walks walks;
  FilterMap<T> filters, grad_filters;  // the gradient is null if not wanted
  States<float> states;
  States<float> gradients;  // of the states, so before their activation
  View grad, grad_x;
  int iterations;
};

struct Reader {
  int tap, right;
};

template <class T, int P>
DEBLURKIT_DEVICE void iterate(const Job<T>& job, const Stretch& walk, int n) {
  using Values = Packet<float, P>;
  const Walks& walks = job.walks;
  const int x = walk.across;
  const int64_t column = walks.in_state(walk, 0, x), line = int64_t{walks.width} * walks.channels;
  const float slope = job.states.slope_at(n);
  // At a border, the pixel's own outer tap reads it in the missing neighbour's stead.
  const Reader readers[] = {x > 0 ? Reader{kRight, -1} : Reader{kLeft, 0},
                            {kCentre, 0},
                            x + 1 < walks.width ? Reader{kLeft, 1} : Reader{kRight, 0}};
  const auto tap_in = [&](const FilterMap<T>& map, int y, Reader reader) {
    return map.at(walk.image, walk.channel, y, x + reader.right) + map.tap(n, reader.tap);
  };
  const auto state = [&](int y) { return Values::read(job.states.at(n) + column + replicate(y, walks.height) * line); };
  const auto finish = [&](int y, const Values& sum, const Values& input) {
    if (y < walk.begin) return;
    if (n == 0) return write_channels(job.grad_x, walk, y, x, sum);
    Values::of([&](int i) {
      return leaky_relu_gradient(sum[i], input[i], slope);
    }).write(job.gradients.at(n) + column + y * line);
  };

  const int first = greater(walk.begin - 1, 0), last = lesser(walk.end, walks.height - 1);
  Values inputs[3] = {{}, state(first), state(first)};
  Values upper{}, own{};  // what the row above and this one have been sent so far
#pragma unroll 1
  for (int y = first; y <= last; ++y) {
    inputs[0] = inputs[1], inputs[1] = inputs[2], inputs[2] = state(y + 1);
    Packet<T, P> across[3], down[3];
    Values totals[3];
    unrolled<3>([&](int t) {
      totals[t] = Values::read(job.gradients.at(n + 1) + column + y * line + readers[t].right * walks.channels);
      across[t] = Packet<T, P>::read_once(tap_in(job.filters, y, readers[t]));
      down[t] = Packet<T, P>::read_once(tap_in(job.filters, y, {t, 0}));
    });
    const Values grad_vertical = Values::of(
        [&](int i) { return across[0][i] * totals[0][i] + across[1][i] * totals[1][i] + across[2][i] * totals[2][i]; });
    const auto sent = [&](int tap, int i) { return down[tap][i] * grad_vertical[i]; };
    finish(y - 1, Values::of([&](int i) { return upper[i] + sent(kAbove, i); }), inputs[0]);
    upper = Values::of([&](int i) { return (y == 0 ? sent(kAbove, i) : own[i]) + sent(kLevel, i); });
    own = Values::of([&](int i) { return sent(kBelow, i); });

    if (y < walk.begin || y >= walk.end || !job.grad_filters.data) continue;
    const auto input = [&](int t, int i) { return leaky_relu(inputs[t][i], slope); };
    const Values vertical = Values::of(
        [&](int i) { return down[0][i] * input(0, i) + down[1][i] * input(1, i) + down[2][i] * input(2, i); });
    const auto store = [&](Reader reader, auto value) {
      Packet<T, P>::of(value).write_once(tap_in(job.grad_filters, y, reader));
    };
    unrolled<3>([&](int t) {
      store({t, 0}, [&](int i) { return grad_vertical[i] * input(t, i); });
      store(readers[t], [&](int i) { return totals[t][i] * vertical[i]; });
    });
    store({kBias, 0}, [&](int i) { return totals[1][i]; });
  }
  if (walk.end == walks.height) finish(last, Values::of([&](int i) { return upper[i] + own[i]; }), inputs[1]);
}

template <class T, int P>
__global__ void __launch_bounds__(kThreads, 2) walk_backward_kernel(const __grid_constant__ Job<T> job) {
  using Values = Packet<float, P>;
  job.walks.template for_each<P>([&](const Stretch& walk) {
    for (int y = walk.begin; y < walk.end; ++y) {
      const int64_t offset = job.walks.in_state(walk, y, walk.across);
      const Values result = Values::read(job.states.at(job.iterations) + offset);
      const Values grad = read_channels<P>(job.grad, walk, y, walk.across);
      Values::of([&](int i) {
        return leaky_relu_gradient(grad[i], result[i], job.states.slope);
      }).write(job.gradients.at(job.iterations) + offset);
    }
  });
  for (int n = job.iterations - 1; n >= 0; --n) {
    cooperative_groups::this_grid().sync();
    job.walks.template for_each<P>([&](const Stretch& walk) { iterate<T, P>(job, walk, n); });
  }
}

}  // namespace

bool walk_backward(const Context& context, const View& grad, const View& filters, const View& history,
                   const View& grad_x, const View& grad_filters, double slope) {
  return is_walkable(grad) && with_three_taps(filters, [&](auto element) {
           using T = decltype(element);
           const int64_t size = elements_of(grad);
           const Job<T> job{{},
                            FilterMap<T>::of(filters),
                            FilterMap<T>::of(grad_filters),
                            states_in<float>(context, history, size, slope),
                            states_in<float>(context, {}, size, slope),
                            grad,
                            grad_x,
                            static_cast<int>(filters.size[1])};
           if (fits_quads<T>(filters, 3, 3) && fits_quads<T>(grad_filters, 3, 3) &&
               fits_packets<float>(0, {history.data})) {
             launch_walks<kQuad>(context, walk_backward_kernel<T, kQuad>, grad, 2, job);
           } else {
             launch_walks<1>(context, walk_backward_kernel<T, 1>, grad, 2, job);
           }
           return true;
         });
}

}  // namespace deblurkit::gpu
