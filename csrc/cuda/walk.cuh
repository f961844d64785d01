// How the walking kernels share out iac on channels-last filters.
//
// A pixel's taps lie together, so memory is fastest when all channels go through an iteration at once, and then the
// states are too large for the chip. A thread takes a packet of channels along a stretch of one axis, and keeps its
// neighbours on that axis in registers.
#pragma once

#include <cooperative_groups.h>

#include "cuda/filter_map.cuh"
#include "cuda/history.cuh"
#include "cuda/iac_paths.h"

namespace deblurkit::gpu {

struct Stretch {
  int image, channel;
  int across, begin, end;  // the place on the other axis, and the range on the walked one
};

struct Walks {
  int height, width, channels;
  int packets, breadth, length;  // of the channels, of the other axis, and of the walked one
  int stretch, stretches;
  int64_t count;

  // Stretches as short as fill the GPU, since each repeats some work of its two neighbours.
  static Walks of(const View& x, int walked_axis, int packet, int64_t resident_threads) {
    const int64_t length = x.size[walked_axis], breadth = x.size[5 - walked_axis], packets = x.size[1] / packet;
    const int64_t lines = x.size[0] * breadth * packets;
    constexpr int64_t kLongest = 32;  // keeps the last round of stretches short
    const int64_t stretch = lesser(divide_up(length, greater<int64_t>(resident_threads / lines, 1)), kLongest);
    const auto to_int = [](int64_t value) { return static_cast<int>(value); };
    return {to_int(x.size[2]),
            to_int(x.size[3]),
            to_int(x.size[1]),
            to_int(packets),
            to_int(breadth),
            to_int(length),
            to_int(stretch),
            to_int(divide_up(length, stretch)),
            lines * divide_up(length, stretch)};
  }

  template <int P, class Body>
  DEBLURKIT_DEVICE void for_each(Body body) const {
    for_each_item(count, [&](int64_t item) {
      const unsigned line = static_cast<unsigned>(item) / packets, row = line / breadth;
      const int begin = row % stretches * stretch;
      body(Stretch{static_cast<int>(row / stretches), static_cast<int>(static_cast<unsigned>(item) % packets * P),
                   static_cast<int>(line % breadth), begin, lesser(begin + stretch, length)});
    });
  }

  DEBLURKIT_DEVICE int64_t in_state(const Stretch& walk, int y, int x) const {
    return ((int64_t{walk.image} * height + y) * width + x) * channels + walk.channel;
  }
};

// P channels of a pixel of a feature map.
template <int P>
DEBLURKIT_DEVICE Packet<float, P> read_channels(const View& map, const Stretch& walk, int y, int x) {
  Packet<float, P> values{};
  with_data<float>(map, [&](auto* data) {
    values = Packet<float, P>::gather(data + offset_in(map, walk.image, walk.channel, y, x), map.stride[1]);
  });
  return values;
}

template <int P>
DEBLURKIT_DEVICE void write_channels(const View& map, const Stretch& walk, int y, int x,
                                     const Packet<float, P>& values) {
  with_data<float>(
      map, [&](auto* data) { values.scatter(data + offset_in(map, walk.image, walk.channel, y, x), map.stride[1]); });
}

// Launches `kernel`, whose job has `walks` to fill in.
template <int P, class Job>
void launch_walks(const Context& context, void (*kernel)(Job), const View& x, int walked_axis, Job job) {
  const int64_t blocks = resident_blocks(context, kernel);
  job.walks = Walks::of(x, walked_axis, P, blocks * kThreads);
  launch(context, kernel, lesser(blocks, divide_up(job.walks.count, kThreads)), {}, true, job);
}

// Threads number their stretches in 32 bits.
inline bool is_walkable(const View& x) { return elements_of(x) <= INT32_MAX; }

}  // namespace deblurkit::gpu
