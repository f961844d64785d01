#include "cuda/haar_blocks.cuh"

namespace deblurkit::gpu {
namespace {

template <class T, int N>
__global__ void __launch_bounds__(kThreads) haar_idwt_kernel(HaarArguments<T> job) {
  for_each_item(job.blocks() / N, [&](int64_t packet) {
    const HaarBlocks<T, N> blocks(job, packet);
    Accumulator<T> a[N], b[N], c[N], d[N];
    load_packet<N>(blocks.bands, a);
    load_packet<N>(blocks.bands + job.shape.band, b);
    load_packet<N>(blocks.bands + 2 * job.shape.band, c);
    load_packet<N>(blocks.bands + 3 * job.shape.band, d);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      haar_butterfly<Accumulator<T>>(a[i], b[i], c[i], d[i]);
      if (job.adjoint) haar_fold(a[i], b[i], c[i], d[i], blocks.has_right, blocks.has_bottom);
    }
    blocks.write(blocks.top, a, b);
    if (blocks.has_bottom) blocks.write(blocks.bottom, c, d);
  });
}

template <int N, class T>
void start(const Context& context, const HaarArguments<T>& job) {
  launch_items(context, haar_idwt_kernel<T, N>, job.blocks() / N, job);
}

}  // namespace

void haar_idwt(const Context& context, View bands, View image, bool adjoint, bool channels_last) {
  with_haar_arguments(image, bands, adjoint, channels_last,
                      [&](auto job, auto packet) { start<decltype(packet)::value>(context, job); });
}

}  // namespace deblurkit::gpu
