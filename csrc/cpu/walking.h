// Walking along a row of either layout, with each pixel's left and right neighbours in registers.
#pragma once

#include "cpu/sliding.h"

namespace deblurkit::DEBLURKIT_ISA {

// Where a vector lies in a row. A run is the whole row if that is contiguous, and a pixel if it is channels-last.
template <class Part>
struct Place {
  int64_t index;  // in the row
  int64_t run, offset;
  Part part;
};

// Window's counterpart for vectors of channels, whose neighbours are whole vectors.
template <class S, class Values>
struct PixelWindow {
  Values before, here, after;
  bool first, last;

  DEBLURKIT_INLINE Vector<S> at(int reach, Vector<S> Values::* field) const {
    return reach < 0 && !first ? before.*field : reach > 0 && !last ? after.*field : here.*field;
  }

  DEBLURKIT_INLINE Vector<S> received(Vector<S> Values::* leftward, Vector<S> Values::* rightward) const {
    return (first ? here.*leftward : before.*rightward) + (last ? here.*rightward : after.*leftward);
  }
};

// Takes `vectors` vectors of channels, at most `Most`, from `lane` on, along the row.
template <class S, int Most, class Part, class Produce, class Consume>
DEBLURKIT_INLINE void walk_channels(int64_t width, int64_t lanes, int64_t lane, int64_t vectors, Part part,
                                    Produce produce, Consume consume) {
  const auto place = [&](int64_t x, int vector) DEBLURKIT_LAMBDA {
    const int64_t offset = lane + vector * kLanes<S>;
    return Place<Part>{x * lanes + offset, x, offset, part};
  };
  using Values = decltype(produce(place(0, 0)));
  Values before[Most] = {}, here[Most] = {};
  // One loop for the borders too: the bodies are large, and each copy of them adds seconds to an installation.
  for (int64_t x = -1; x < width; ++x) {
    const bool last = x + 1 == width;
    DEBLURKIT_UNROLL
    for (int v = 0; v < Most; ++v) {
      if (v >= vectors) break;
      const Values after = produce(place(last ? x : x + 1, v));
      if (x >= 0) consume(place(x, v), PixelWindow<S, Values>{before[v], here[v], after, x == 0, last});
      before[v] = here[v], here[v] = after;
    }
  }
}

// Calls produce(place) once for each vector of a row, and consume(place, window) once its neighbours exist.
// `Joined` and `rows` are as for `slide`, so only contiguous rows can be joined.
template <class S, bool Joined = false, class Produce, class Consume>
DEBLURKIT_INLINE void walk(int64_t width, int64_t lanes, bool by_pixel, Produce produce, Consume consume,
                           int64_t rows = 1) {
  if (!by_pixel) {
    return slide<S, Joined>(
        width, [&](int64_t x, auto part) DEBLURKIT_LAMBDA { return produce(Place<decltype(part)>{x, 0, x, part}); },
        [&](int64_t x, auto part, const auto& window)
            DEBLURKIT_LAMBDA { consume(Place<decltype(part)>{x, 0, x, part}, window); },
        rows);
  }
  // Several vectors at a time read memory in longer pieces.
  constexpr int kMost = 4;
  const int64_t vectors = lanes / kLanes<S>;
  for (int64_t done = 0; done < vectors; done += kMost) {
    walk_channels<S, kMost>(width, lanes, done * kLanes<S>, vectors - done, Whole{}, produce, consume);
  }
  if (const int rest = lanes % kLanes<S>)
    walk_channels<S, 1>(width, lanes, lanes - rest, 1, Partial{rest}, produce, consume);
}

}  // namespace deblurkit::DEBLURKIT_ISA
