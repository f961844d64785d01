#include "cpu/haar_row.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/threads.h"

namespace deblurkit::DEBLURKIT_ISA {
namespace {

// Channels-last RGB would leave a vector nearly empty, so there a vector takes a quarter as many blocks as it has
// lanes.
namespace rgb {

template <int Side>
struct Samples {
  static constexpr int lane(int index, int lanes) { return (index / 3 * 6 + 3 * Side + index % 3) % (2 * lanes); }
};

// The blocks' bands fill three vectors. Each is picked from both pairs of bands, and then from the right pair.
template <int Third>
struct FromPair {
  static constexpr int lane(int index, int lanes) {
    const int element = Third * lanes + index;
    return element / 12 * 3 + element % 3 + element / 3 % 2 * lanes;
  }
};

template <int Third>
struct RightPair {
  static constexpr int lane(int index, int lanes) { return index + (Third * lanes + index) / 6 % 2 * lanes; }
};

template <class T>
DEBLURKIT_INLINE void transform(const T* top, const T* bottom, T* bands) {
  using S = Accumulator<T>;
  constexpr Partial kHalf{kLanes<T> / 2};
  constexpr auto kAll = std::make_integer_sequence<int, kLanes<T>>{};
  Vector<T> a = load(top, Whole{}), b = load(top + kLanes<T>, kHalf);
  Vector<T> c = load(bottom, Whole{}), d = load(bottom + kLanes<T>, kHalf);
  permute<Samples, S>(a, b);
  permute<Samples, S>(c, d);
  haar_butterfly<S>(a, b, c, d);
  const auto write = [&](auto third) DEBLURKIT_LAMBDA {
    const Vector<T> first = shuffle<FromPair<third.value>, S>(a, b, kAll),
                    second = shuffle<FromPair<third.value>, S>(c, d, kAll);
    store(bands + third.value * kLanes<T>, shuffle<RightPair<third.value>, S>(first, second, kAll), Whole{});
  };
  write(std::integral_constant<int, 0>{}), write(std::integral_constant<int, 1>{}),
      write(std::integral_constant<int, 2>{});
}

}  // namespace rgb

template <class T>
void transform_row(HaarShape shape, const T* top, T* bands, bool has_bottom, bool adjoint) {
  const T* bottom = has_bottom ? top + shape.full.line() : top;
  if constexpr (constexpr int kBlocks = kLanes<T> / 4; kBlocks > 0) {
    while (shape.pixel == 12 && has_bottom && shape.full.width >= 2 * kBlocks) {
      rgb::transform(top, bottom, bands);
      top += 6 * kBlocks, bottom += 6 * kBlocks, bands += 12 * kBlocks;
      shape.full.width -= 2 * kBlocks, shape.width -= kBlocks;
    }
  }
  for_each_block_vector<T>(shape, [&](int64_t from, int64_t to, auto blocks) DEBLURKIT_LAMBDA {
    if (shape.pixel == 1) {
      prefetch_next_rows(top, 2 * shape.full.line(), 2 * from, 4);
      for (int band = 0; band < 4; ++band) prefetch_stream(bands + to + band * shape.band);
    }
    Vector<T> a, b, c, d;
    blocks.read(top + from, a, b);
    blocks.read(bottom + from, c, d);
    haar_extend(a, b, c, d, blocks.has_right, has_bottom, adjoint);
    haar_butterfly<Accumulator<T>>(a, b, c, d);
    store(bands + to, a, blocks.part);
    store(bands + to + shape.band, b, blocks.part);
    store(bands + to + 2 * shape.band, c, blocks.part);
    store(bands + to + 3 * shape.band, d, blocks.part);
  });
}

}  // namespace

void haar_dwt(View image, View bands, bool adjoint, bool channels_last) {
  const HaarShape shape = HaarShape::of(image, channels_last);
  prefer_huge_pages(bands);
  with_type(image.dtype, [&](auto element) {
    using T = decltype(element);
    parallel_for(shape.rows(), 2 * shape.full.line(), [&](int64_t index) {
      const HaarShape::Row row = shape.row(index);
      transform_row(shape, static_cast<const T*>(image.data) + row.top, static_cast<T*>(bands.data) + row.bands,
                    row.has_bottom, adjoint);
    });
  });
}

}  // namespace deblurkit::DEBLURKIT_ISA
