// The adjoint of reading a neighbour is adding to it. Each tap leaves what it would add at its own pixel, in shared
// memory, and the neighbour gathers it.
#include "common/states.h"
#include "cuda/band.cuh"
#include "cuda/iac_paths.h"

namespace deblurkit::gpu {
namespace {

// A thread's packets and a block's threads: the most that keep two iterations' operands in registers.
template <class T, int P>
constexpr int kPackets = P == 1 ? 4 : 4 / sizeof(T);
constexpr int kMostThreads = 384;

template <class T>
struct Job {
  Banding banding;
  FilterMap<T> filters, grad_filters;  // the gradient is null if not wanted
  int64_t pixel_stride, grad_pixel_stride;
  States<float> history;
  View grad, grad_x;
  int iterations;
};

// What one iteration reads from device memory. No gradient depends on the value of the bias.
template <class T, int P, int U>
struct Operands {
  Packet<T, P> taps[kBias][U];
  Packet<float, P> state[U];
};

template <class T, int P, int U>
__global__ void __launch_bounds__(kMostThreads, 1) band_backward_kernel(const __grid_constant__ Job<T> job) {
  enum { kInput, kSentUp, kSentDown };
  enum { kFirst, kLast, kSentLeft, kSentRight };
  Band<P, U, 2> band(job.banding);
  band.for_each_plane([&](int image, int channel, int64_t offset) {
    const int64_t step = P == 1 ? job.pixel_stride : 1, grad_step = P == 1 ? job.grad_pixel_stride : 1;
    const T* filters = job.filters.at(image, channel, band.top(), 0) + band.element(0) * step;
    T* grad_filters = job.grad_filters.at(image, channel, band.top(), 0) + band.element(0) * grad_step;
    Operands<T, P, U> now{}, next{};
    const auto fetch = [&](int n) {
      band.read(job.history.at(n) + offset + band.element(0), 1, next.state);
      unrolled<kBias>([&](int tap) { band.read(filters + job.filters.tap(n, tap), step, next.taps[tap]); });
    };

    float gradient[U][P];  // of a state, bar what the rows above and below have sent it
    band.read(job.history.at(job.iterations) + offset + band.element(0), 1, now.state);
    fetch(job.iterations - 1);
    band.read(job.grad, image, channel, gradient);
    band.for_each_owned([&](int u, int i) { band.shared(kSentUp, u, i) = band.shared(kSentDown, u, i) = 0; });

    for (int n = job.iterations - 1;; --n) {
      float input[U][P];
      unrolled<U>([&](int u) {
        unrolled<P>([&](int i) {
          input[u][i] = leaky_relu(next.state[u][i], job.history.slope_at(n));
          if (band.owns(u)) band.shared(kInput, u, i) = input[u][i];
        });
      });
      band.exchange_rows();
      unrolled<U>([&](int u) {
        unrolled<P>([&](int i) {
          const float sum = gradient[u][i] + band.shared(kSentUp, u, i, 1) + band.shared(kSentDown, u, i, -1);
          gradient[u][i] = leaky_relu_gradient(sum, now.state[u][i], job.history.slope_at(n + 1));
        });
      });
      if (n < 0) break;
      now = next;
      if (n > 0) fetch(n - 1);

      float above[U][P], below[U][P], vertical[U][P];
      const auto sent = [&](int tap, int u, int i) { return now.taps[tap][u][i] * gradient[u][i]; };
      unrolled<U>([&](int u) {
        unrolled<P>([&](int i) {
          above[u][i] = band.shared(kInput, u, i, -1), below[u][i] = band.shared(kInput, u, i, 1);
          vertical[u][i] = now.taps[kAbove][u][i] * above[u][i] + now.taps[kLevel][u][i] * input[u][i] +
                           now.taps[kBelow][u][i] * below[u][i];
        });
        band.edge(kFirst, u) = vertical[u][0];
        band.edge(kLast, u) = vertical[u][P - 1];
        band.edge(kSentLeft, u) = sent(kLeft, u, 0);
        band.edge(kSentRight, u) = sent(kRight, u, P - 1);
      });
      __syncthreads();

      unrolled<U>([&](int u) {
        if (!band.owns(u)) return;
        float grad_vertical[P], products[kTaps][P];
        unrolled<P>([&](int i) {
          const bool starts = band.starts_row(u, i), ends = band.ends_row(u, i);
          const float *own = vertical[u], total = gradient[u][i];
          const float from_left = i > 0 ? sent(kRight, u, i - 1) : band.edge(kSentRight, u, -1);
          const float from_right = i < P - 1 ? sent(kLeft, u, i + 1) : band.edge(kSentLeft, u, 1);
          const float left = i > 0 ? own[i - 1] : band.edge(kLast, u, -1);
          const float right = i < P - 1 ? own[i + 1] : band.edge(kFirst, u, 1);
          grad_vertical[i] =
              sent(kCentre, u, i) + (starts ? sent(kLeft, u, i) : from_left) + (ends ? sent(kRight, u, i) : from_right);
          products[kAbove][i] = grad_vertical[i] * above[u][i];
          products[kLevel][i] = grad_vertical[i] * input[u][i];
          products[kBelow][i] = grad_vertical[i] * below[u][i];
          products[kLeft][i] = total * (starts ? own[i] : left);
          products[kCentre][i] = total * own[i];
          products[kRight][i] = total * (ends ? own[i] : right);
          products[kBias][i] = total;
        });
        unrolled<P>([&](int i) {
          band.shared(kSentUp, u, i) = now.taps[kAbove][u][i] * grad_vertical[i];
          gradient[u][i] = now.taps[kLevel][u][i] * grad_vertical[i];
          band.shared(kSentDown, u, i) = now.taps[kBelow][u][i] * grad_vertical[i];
        });
        if (!job.grad_filters.data) return;
        T* to = grad_filters + u * kWarp * P * grad_step;
        unrolled<kTaps>([&](int tap) {
          Packet<T, P>::of([&](int i) { return products[tap][i]; }).write_once(to + job.grad_filters.tap(n, tap));
        });
      });
    }
    band.write(job.grad_x, image, channel, gradient);
    __syncthreads();
  });
}

template <int P, class T>
bool start(const Context& context, const Job<T>& job) {
  constexpr int U = kPackets<T, P>;
  return launch_bands<P, U, 2>(context, band_backward_kernel<T, P, U>, kMostThreads, job.grad, job);
}

}  // namespace

bool band_backward(const Context& context, const View& grad, const View& filters, const View& history,
                   const View& grad_x, const View& grad_filters, double slope) {
  return evenly_spaced(filters) && evenly_spaced(grad_filters) && with_three_taps(filters, [&](auto element) {
           using T = decltype(element);
           const States<float> states{static_cast<float*>(history.data), history.stride[0], true,
                                      static_cast<float>(slope)};
           const Job<T> job{{},
                            FilterMap<T>::of(filters),
                            FilterMap<T>::of(grad_filters),
                            pixel_stride(filters),
                            pixel_stride(grad_filters),
                            states,
                            grad,
                            grad_x,
                            static_cast<int>(filters.size[1])};
           const bool quads = fits_quads<T>(filters, 4, 5) && fits_quads<T>(grad_filters, 4, 5) &&
                              fits_packets<float>(0, {history.data});
           return (quads && start<kQuad>(context, job)) || start<1>(context, job);
         });
}

}  // namespace deblurkit::gpu
