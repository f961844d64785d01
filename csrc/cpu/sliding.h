// Walking along a contiguous row with each pixel's left and right neighbours in registers. Going through memory would
// stall: a load that straddles two recent stores waits for both to retire.
#pragma once

#include "cpu/vector.h"

namespace deblurkit::DEBLURKIT_ISA {

// Lane i is lane i + Offset of two vectors laid end to end, counting from the second if Offset is negative.
template <int Offset>
struct Shift {
  static constexpr int lane(int index, int lanes) { return index + (Offset < 0 ? lanes + Offset : Offset); }
};

template <class S, int... I>
DEBLURKIT_INLINE Vector<S> lane_numbers(std::integer_sequence<int, I...>) {
  return Vector<S>{S(I)...};
}

// Three consecutive values of a struct of vectors. `field` points to one of its members.
template <class S, class Values>
struct Window {
  Values before, here, after;
  int64_t first_lane, last_lane;  // of the row's border pixels; out of range if they are in another vector

  DEBLURKIT_INLINE Vector<S> left(Vector<S> Values::* field) const {
    return at_lane(first_lane, here.*field, shuffle<Shift<-1>, S>(before.*field, here.*field, kEveryLane));
  }

  DEBLURKIT_INLINE Vector<S> right(Vector<S> Values::* field) const {
    return at_lane(last_lane, here.*field, shuffle<Shift<1>, S>(here.*field, after.*field, kEveryLane));
  }

  DEBLURKIT_INLINE Vector<S> at(int reach, Vector<S> Values::* field) const {
    return reach < 0 ? left(field) : reach > 0 ? right(field) : here.*field;
  }

  // The adjoint of reading neighbours: what they send to each pixel, and what a border pixel sends past the border.
  DEBLURKIT_INLINE Vector<S> received(Vector<S> Values::* leftward, Vector<S> Values::* rightward) const {
    return at_lane(first_lane, here.*leftward, shuffle<Shift<-1>, S>(before.*rightward, here.*rightward, kEveryLane)) +
           at_lane(last_lane, here.*rightward, shuffle<Shift<1>, S>(here.*leftward, after.*leftward, kEveryLane));
  }

 private:
  DEBLURKIT_INLINE static Vector<S> at_lane(int64_t lane, Vector<S> there, Vector<S> elsewhere) {
    return lane_numbers<S>(kEveryLane) == S(lane) ? there : elsewhere;
  }

  static constexpr auto kEveryLane = std::make_integer_sequence<int, kLanes<S>>{};
};

// Calls produce(x, part) once for each vector of a row, and consume(x, part, window) once its neighbours exist.
// With `Joined`, several `rows` lie end to end and vectors may straddle them. Each must then be at least a vector long.
template <class S, bool Joined = false, class Produce, class Consume>
DEBLURKIT_INLINE void slide(int64_t width, Produce produce, Consume consume, int64_t rows = 1) {
  constexpr int kStep = kLanes<S>;
  const int64_t last = (rows * width - 1) / kStep * kStep;
  const Partial rest{static_cast<int>(rows * width - last)};
  Window<S, decltype(produce(0, Whole{}))> window{
      {}, last ? produce(0, Whole{}) : produce(0, rest), {}, 0, Joined ? width - 1 : -1};
  const auto next_border = [&](int64_t lane) DEBLURKIT_LAMBDA { return lane - kStep + (lane < kStep ? width : 0); };
  const auto advance = [&](int64_t x, auto next) DEBLURKIT_LAMBDA {
    window.after = produce(x + kStep, next);
    consume(x, Whole{}, window);
    window.before = window.here, window.here = window.after;
    window.first_lane = Joined ? next_border(window.first_lane) : -1;
    if (Joined) window.last_lane = next_border(window.last_lane);
  };
  for (int64_t x = 0; x + kStep < last; x += kStep) advance(x, Whole{});
  if (last) advance(last - kStep, rest);
  window.last_lane = rest.lanes - 1;
  consume(last, rest, window);
}

}  // namespace deblurkit::DEBLURKIT_ISA
