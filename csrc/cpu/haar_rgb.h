// The Haar transform of channels-last RGB, whose pixels would leave a vector nearly empty. Here a vector takes a
// quarter as many blocks as it has lanes: a row of their samples is one and a half vectors, and their bands are three.
#pragma once

#include "common/haar.h"
#include "cpu/vector.h"

namespace deblurkit::DEBLURKIT_ISA::rgb {

// Calls body(offset in the image row, offset in the band row) for the row's whole vectors of blocks, if it is RGB.
// Returns how many blocks those are, and leaves `shape` describing the rest.
template <class T, class Body>
DEBLURKIT_INLINE int64_t take_vectors(HaarShape& shape, Body body) {
  int64_t done = 0;
  if constexpr (constexpr int kBlocks = kLanes<T> / 4; kBlocks > 0) {
    for (; shape.pixel == 12 && 2 * (done + kBlocks) <= shape.full.width; done += kBlocks) body(6 * done, 12 * done);
  }
  shape.full.width -= 2 * done, shape.width -= done;
  return done;
}

// A row's samples to the blocks' left and right ones.
template <int Side>
struct Samples {
  static constexpr int lane(int index, int) { return index / 3 * 6 + 3 * Side + index % 3; }
};

// Each vector of bands is picked from both pairs of bands, and then from the right pair.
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

// The inverse of Samples.
template <int Side>
struct Row {
  static constexpr int lane(int index, int lanes) {
    const int element = Side * lanes + index;
    return (element / 6 * 3 + element % 3) % lanes + element / 3 % 2 * lanes;
  }
};

// A band is picked from the first two vectors of bands, and then what they lack from the third.
template <int Band, bool FromThird>
struct OneBand {
  static constexpr int lane(int index, int lanes) {
    const int element = index / 3 * 12 + 3 * Band + index % 3;
    if (element < 2 * lanes) return FromThird ? index : element;
    return FromThird ? element % lanes + lanes : 0;
  }
};

template <class T>
DEBLURKIT_INLINE void invert(const T* bands, T* top, T* bottom) {
  using S = Accumulator<T>;
  constexpr Partial kHalf{kLanes<T> / 2};
  constexpr auto kAll = std::make_integer_sequence<int, kLanes<T>>{};
  const auto read = [&](auto band) DEBLURKIT_LAMBDA {
    const Vector<T> most =
        shuffle<OneBand<band.value, false>, S>(load(bands, Whole{}), load(bands + kLanes<T>, Whole{}), kAll);
    return shuffle<OneBand<band.value, true>, S>(most, load(bands + 2 * kLanes<T>, Whole{}), kAll);
  };
  Vector<T> a = read(std::integral_constant<int, 0>{}), b = read(std::integral_constant<int, 1>{});
  Vector<T> c = read(std::integral_constant<int, 2>{}), d = read(std::integral_constant<int, 3>{});
  haar_butterfly<S>(a, b, c, d);
  permute<Row, S>(a, b);
  permute<Row, S>(c, d);
  store(top, a, Whole{}), store(top + kLanes<T>, b, kHalf);
  store(bottom, c, Whole{}), store(bottom + kLanes<T>, d, kHalf);
}

}  // namespace deblurkit::DEBLURKIT_ISA::rgb
