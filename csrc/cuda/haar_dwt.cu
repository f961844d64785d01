#include "cuda/haar_blocks.cuh"

namespace deblurkit::gpu {
namespace {

template <class T, int N>
__global__ void __launch_bounds__(kThreads) haar_dwt_kernel(HaarArguments<T> job) {
  for_each_item(job.blocks() / N, [&](int64_t packet) {
    const HaarBlocks<T, N> blocks(job, packet);
    Accumulator<T> a[N], b[N], c[N], d[N];
    blocks.read(blocks.top, a, b);
    blocks.read(blocks.bottom, c, d);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      haar_extend(a[i], b[i], c[i], d[i], blocks.has_right, blocks.has_bottom, job.adjoint);
      haar_butterfly<Accumulator<T>>(a[i], b[i], c[i], d[i]);
    }
    store_packet<N>(blocks.bands, a);
    store_packet<N>(blocks.bands + job.shape.band, b);
    store_packet<N>(blocks.bands + 2 * job.shape.band, c);
    store_packet<N>(blocks.bands + 3 * job.shape.band, d);
  });
}

template <int N, class T>
void start(const Context& context, const HaarArguments<T>& job) {
  launch_items(context, haar_dwt_kernel<T, N>, job.blocks() / N, job);
}

}  // namespace

void haar_dwt(const Context& context, View image, View bands, bool adjoint, bool channels_last) {
  with_haar_arguments(image, bands, adjoint, channels_last,
                      [&](auto job, auto packet) { start<decltype(packet)::value>(context, job); });
}

}  // namespace deblurkit::gpu
