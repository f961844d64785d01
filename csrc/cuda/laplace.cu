// The Laplacian with a replicated border is symmetric, so this kernel is also its own backward pass.
#include "common/planes.h"
#include "cuda/packet.cuh"

namespace deblurkit::gpu {
namespace {

// A thread goes this far down a column of packets, so it loads little more than one row for each that it stores.
constexpr int kRun = 4;

template <class T>
struct LaplaceArguments {
  const T* x;
  T* out;
  Planes planes;
  Accumulator<T> centre;

  DEBLURKIT_INLINE int64_t runs() const { return divide_up(planes.height, kRun); }  // down one plane
  DEBLURKIT_INLINE int64_t columns() const { return planes.groups * planes.batch * runs() * planes.line(); }
};

// In a plane of one lane, a packet's own elements are each other's neighbours, and it needs only one more on each side.
template <class T, int N, bool OneLane>
__global__ void __launch_bounds__(kThreads) laplace_kernel(LaplaceArguments<T> job) {
  using S = Accumulator<T>;
  using Side = Packet<T, OneLane ? 1 : N>;
  const int64_t line = job.planes.line(), lanes = job.planes.lanes, height = job.planes.height;
  for_each_item(job.columns() / N, [&](int64_t packet) {
    const int64_t run = packet * N / line, offset = packet * N - run * line;
    const int64_t plane = run / job.runs(), top = (run - plane * job.runs()) * kRun,
                  first = plane * height * line + offset;
    const int64_t left = offset >= lanes ? -lanes : 0, reach = OneLane ? N : lanes;
    const int64_t right = offset + reach < line ? reach : OneLane ? N - 1 : 0;
    const auto row = [&](int r) { return first + replicate(top + r - 1, height) * line; };

    Packet<T, N> middles[kRun + 2];
    Side lefts[kRun + 2], rights[kRun + 2];
    S sums[kRun + 2][N];
    unrolled<kRun + 2>([&](int r) { middles[r] = Packet<T, N>::read(job.x + row(r)); });
    unrolled<kRun + 2>(
        [&](int r) { lefts[r] = Side::read(job.x + row(r) + left), rights[r] = Side::read(job.x + row(r) + right); });
    unrolled<kRun + 2>([&](int r) {
      unrolled<N>([&](int i) {
        sums[r][i] = middles[r][i] +
                     (!OneLane ? lefts[r][i]
                      : i > 0  ? middles[r][i - 1]
                               : lefts[r][0]) +
                     (!OneLane    ? rights[r][i]
                      : i + 1 < N ? middles[r][i + 1]
                                  : rights[r][0]);
      });
      if (r < 2 || top + r - 2 >= height) return;
      Packet<T, N>::of([&](int i) {
        return job.centre * middles[r - 1][i] - (sums[r - 2][i] + sums[r - 1][i] + sums[r][i]);
      }).write(job.out + row(r - 1));
    });
  });
}

}  // namespace

void laplace(const Context& context, View x, View out, bool residual, bool channels_last) {
  const Planes planes = Planes::dense(x, channels_last);
  const int64_t run = planes.lanes == 1 ? planes.width : planes.lanes;
  with_packet(x.dtype, run, {x.data, out.data}, [&](auto element, auto packet) {
    using T = decltype(element);
    constexpr int N = decltype(packet)::value;
    const LaplaceArguments<T> job{static_cast<const T*>(x.data), static_cast<T*>(out.data), planes,
                                  static_cast<Accumulator<T>>(laplace_centre(residual))};
    const auto kernel = planes.lanes == 1 ? laplace_kernel<T, N, (N > 1)> : laplace_kernel<T, N, false>;
    launch_items(context, kernel, job.columns() / N, job);
  });
}

}  // namespace deblurkit::gpu
