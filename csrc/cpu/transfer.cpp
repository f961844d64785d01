#include "cpu/transfer.h"

#include "cpu/threads.h"
#include "cpu/transpose.h"

namespace deblurkit::DEBLURKIT_ISA {
namespace {

// A matrix of pixels and channels, whose rows are runs of adjacent elements of the planes.
struct Block {
  int64_t runs, run;
  int64_t offset, pitch;  // in the planes: of the first run, and from one run to the next
  int64_t padding;        // lanes past the last channel
  int64_t across, along;  // the map's strides: from one run to the next, and within one

  bool is_transposed() const { return along != 1 && across == 1 && runs > 1; }
};

// Calls move(pointer into the map, block) for blocks that cover the planes.
template <class S, class Move>
void for_each_block(const View& map, const Planes planes, int64_t workers, Move move) {
  const int64_t *stride = map.stride, lanes = planes.lanes, plane = planes.rows() * planes.line();
  with_type_summed_in<S>(map.dtype, [&](auto element) {
    parallel_shares(planes.rows(), workers, [&](int64_t, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t start = row / planes.height * stride[0] + row % planes.height * stride[2];
        auto* first = static_cast<decltype(element)*>(map.data) + start;
        int64_t offset = row * planes.line();
        if (lanes == 1) {
          move(first, Block{planes.groups, planes.width, offset, plane, 0, stride[1], stride[3]});
          continue;
        }
        for (int64_t channel = 0; channel < map.size[1]; channel += lanes, offset += plane) {
          const int64_t count = lesser(lanes, map.size[1] - channel);
          move(first + channel * stride[1],
               Block{planes.width, count, offset, lanes, lanes - count, stride[3], stride[1]});
        }
      }
    });
  });
}

}  // namespace

template <class S>
void read_planes(const View& map, const Planes& planes, S* to, int64_t workers) {
  for_each_block<S>(map, planes, workers, [to](const auto* from, const Block block) {
    const auto row = [=](int64_t run) DEBLURKIT_LAMBDA { return to + block.offset + run * block.pitch; };
    if (block.padding) clear(row(0), block.runs * block.pitch);
    if (block.is_transposed()) {
      return transpose<S>(
          block.run, block.runs,
          [=](int64_t i, int64_t run, auto part) DEBLURKIT_LAMBDA { return load(from + i * block.along + run, part); },
          [=](int64_t run, int64_t i, Vector<S> value, auto part)
              DEBLURKIT_LAMBDA { store(row(run) + i, value, part); });
    }
    for (int64_t run = 0; run < block.runs; ++run, from += block.across) {
      if (block.along == 1) {
        convert(from, row(run), block.run);
      } else {
        for (int64_t i = 0; i < block.run; ++i) row(run)[i] = widen(from[i * block.along]);
      }
    }
  });
}

template <class S>
void write_planes(const S* from, const Planes& planes, S slope, const View& map, int64_t workers) {
  for_each_block<S>(map, planes, workers, [from, slope](auto* to, const Block block) {
    using T = std::remove_pointer_t<decltype(to)>;
    const auto row = [=](int64_t run) DEBLURKIT_LAMBDA { return from + block.offset + run * block.pitch; };
    const auto read = [=](int64_t run, int64_t i, auto part)
                          DEBLURKIT_LAMBDA { return leaky_relu(load(row(run) + i, part), slope); };
    if (block.is_transposed()) {
      return transpose<S>(block.runs, block.run, read,
                          [=](int64_t i, int64_t run, Vector<S> value, auto part)
                              DEBLURKIT_LAMBDA { store(to + i * block.along + run, value, part); });
    }
    for (int64_t run = 0; run < block.runs; ++run, to += block.across) {
      if (block.along == 1) {
        for_each_vector<S>(block.run,
                           [&](int64_t i, auto part) DEBLURKIT_LAMBDA { store(to + i, read(run, i, part), part); });
      } else {
        for (int64_t i = 0; i < block.run; ++i) to[i * block.along] = narrow<T>(leaky_relu(row(run)[i], slope));
      }
    }
  });
}

View channels_as_images(const View& map, int64_t image, int64_t channel, int64_t count) {
  View images = map;
  images.size[0] = count, images.size[1] = 1, images.stride[0] = map.stride[1];
  with_type(map.dtype, [&](auto element) {
    images.data = static_cast<decltype(element)*>(map.data) + image * map.stride[0] + channel * map.stride[1];
  });
  return images;
}

template void read_planes(const View&, const Planes&, float*, int64_t);
template void read_planes(const View&, const Planes&, double*, int64_t);
template void write_planes(const float*, const Planes&, float, const View&, int64_t);
template void write_planes(const double*, const Planes&, double, const View&, int64_t);

}  // namespace deblurkit::DEBLURKIT_ISA
