// One IAC iteration on rows of one plane, in either direction. A row needs no filters but its own.
//
// With three taps the two passes meet in registers, and otherwise in a scratch line.
#pragma once

#include "common/planes.h"
#include "cpu/streaming.h"
#include "cpu/walking.h"

namespace deblurkit::DEBLURKIT_ISA {

// A row's filters. They come in runs of adjacent elements: the whole row if contiguous, a pixel if channels-last.
template <class T>
struct Taps {
  T* data;
  int64_t tap_stride, run_stride, row_stride;
  int64_t ahead;  // how far on to prefetch
  bool streamed = false;

  DEBLURKIT_INLINE Taps row(int64_t y) const {
    return {data ? data + y * row_stride : nullptr, tap_stride, run_stride, row_stride, ahead, streamed};
  }

  template <class Part>
  DEBLURKIT_INLINE Vector<T> read(int tap, Place<Part> at) const {
    prefetch(find(tap, at) + lead(tap, at.part));
    return load(find(tap, at), at.part);
  }

  template <class Part>
  DEBLURKIT_INLINE void write(int tap, Place<Part> at, Vector<T> value) const {
    if (streamed) return stream(find(tap, at), value);
    prefetch(find(tap, at) + lead(tap, at.part));
    store(find(tap, at), value, at.part);
  }

  template <class Part>
  DEBLURKIT_INLINE T* find(int tap, Place<Part> at) const {
    return data + tap * tap_stride + at.run * run_stride + at.offset;
  }

  DEBLURKIT_INLINE int64_t lead(int, Whole) const { return ahead; }

  // A few channels' taps would all ask for one cache line. Spread out, they fetch the next iteration's in the same
  // visit.
  DEBLURKIT_INLINE int64_t lead(int tap, Partial) const { return ahead + tap * (32 / sizeof(T)); }
};

struct LineShape {
  int64_t height, width, lanes;
  bool by_pixel;  // whether a run is a pixel, and not the whole row
  int kernel_size;

  DEBLURKIT_INLINE int64_t runs() const { return by_pixel ? width : 1; }
  DEBLURKIT_INLINE int64_t run() const { return by_pixel ? lanes : width; }
  DEBLURKIT_INLINE int64_t line() const { return width * lanes; }

  // A scratch line has a margin on each side for the taps that reach past the border.
  DEBLURKIT_INLINE int64_t margin() const { return round_up(kernel_size / 2 * lanes, 16); }
  DEBLURKIT_INLINE int64_t padded_line() const { return round_up(line(), 16) + 2 * margin(); }
  DEBLURKIT_INLINE int64_t forward_scratch() const { return padded_line(); }
  DEBLURKIT_INLINE int64_t backward_scratch() const { return (kernel_size + 1) * padded_line(); }
};

// Calls body(std::integral_constant) with the kernel size if it is the usual one, whose loops unroll, and else with 0.
template <class Body>
DEBLURKIT_INLINE void with_kernel_size(int kernel_size, Body body) {
  if (kernel_size == 3) return body(std::integral_constant<int, 3>{});
  body(std::integral_constant<int, 0>{});
}

// Calls body(place) for each vector of a line.
template <class S, class Body>
DEBLURKIT_INLINE void for_each_place(const LineShape& shape, Body body) {
  for (int64_t run = 0; run < shape.runs(); ++run) {
    for_each_vector<S>(shape.run(), [&](int64_t i, auto part) DEBLURKIT_LAMBDA {
      body(Place<decltype(part)>{run * shape.run() + i, run, i, part});
    });
  }
}

template <class S>
void replicate_margins(S* line, int64_t length, int64_t lanes, int radius) {
  S* last = line + length - lanes;
  for (int step = 1; step <= radius; ++step) {
    convert(line, line - step * lanes, lanes);
    convert(last, last + step * lanes, lanes);
  }
}

// Writes rows [first, last) of the next state from `input`, activated with `slope`. The taps start at row `first`.
template <int K, class T, class S>
DEBLURKIT_INLINE void forward_rows(const LineShape shape, const Taps<const T> first_taps, const S* input, S slope,
                                   int64_t first, int64_t last, S* scratch, S* output) {
  const int size = K ? K : shape.kernel_size, radius = size / 2;
  // Away from the top and bottom, dense rows are one run: no partial vector ends each, and no loop starts afresh.
  const bool joined = K == 3 && !shape.by_pixel && first_taps.row_stride == shape.width && shape.width >= kLanes<S>;
  for (int64_t y = first, rows; y < last; y += rows) {
    rows = joined && y > 0 ? greater<int64_t>(lesser(last, shape.height - 1) - y, 1) : 1;
    const Taps<const T> taps = first_taps.row(y - first);
    const auto vertical = [&](auto at) DEBLURKIT_LAMBDA {
      Vector<S> sum{};
      for (int tap = 0; tap < size; ++tap) {
        const S* row = input + replicate(y + tap - radius, shape.height) * shape.line();
        sum += taps.read(tap, at) * leaky_relu(load(row + at.index, at.part), slope);
      }
      return sum;
    };
    const auto horizontal = [&](auto at, auto sample) DEBLURKIT_LAMBDA {
      Vector<S> sum = taps.read(2 * size, at);
      for (int tap = 0; tap < size; ++tap) sum += taps.read(size + tap, at) * sample(tap - radius);
      store(output + y * shape.line() + at.index, sum, at.part);
    };

    if constexpr (K == 3) {
      struct Column {
        Vector<S> sum;
      };
      const auto produce = [&](auto at) DEBLURKIT_LAMBDA { return Column{vertical(at)}; };
      const auto consume = [&](auto at, const auto& window) DEBLURKIT_LAMBDA {
        horizontal(at, [&](int reach) DEBLURKIT_LAMBDA { return window.at(reach, &Column::sum); });
      };
      walk<S, true>(shape.width, shape.lanes, shape.by_pixel, produce, consume, rows);
    } else {
      S* sums = scratch + shape.margin();
      for_each_place<S>(shape, [&](auto at) DEBLURKIT_LAMBDA { store(sums + at.index, vertical(at), at.part); });
      replicate_margins(sums, shape.line(), shape.lanes, radius);
      for_each_place<S>(shape, [&](auto at) DEBLURKIT_LAMBDA {
        horizontal(at,
                   [&](int reach) DEBLURKIT_LAMBDA { return load(sums + at.index + reach * shape.lanes, at.part); });
      });
    }
  }
}

// One plane of one iteration's backward pass.
template <class S>
struct BackwardPlane {
  const S *input, *output;  // the states on either side of the iteration
  S input_slope, output_slope;
  const S* grad_output;  // with respect to the activated states
  S* grad_input;
  int64_t first, last;  // the rows of grad_input that this worker owns
};

// What the horizontal taps send past a border belongs to the border pixel. That pixel alone reads the nearest margin
// element of the neighbouring tap's line, so the sum is parked there; the rest of the margins stays zero.
template <class S>
DEBLURKIT_INLINE void fold_margins(S* centre_tap, const LineShape& shape, int radius) {
  if (radius == 0) return;
  const int64_t pitch = shape.padded_line(), last = shape.line() - shape.lanes;
  for_each_vector<S>(shape.lanes, [&](int64_t lane, auto part) DEBLURKIT_LAMBDA {
    S* centre = centre_tap + lane;
    Vector<S> left{}, right{};
    for (int reach = 1; reach <= radius; ++reach) {
      for (int64_t x = 0; x < lesser<int64_t>(reach, shape.width); ++x) {
        left += load(centre - reach * pitch + x * shape.lanes, part);
        right += load(centre + reach * pitch + last - x * shape.lanes, part);
      }
    }
    store(centre + pitch - shape.lanes, left, part);
    store(centre - pitch + shape.line(), right, part);
  });
}

// Adds row y's share to the owned rows of grad_input, and writes its filters' gradient unless grad_taps.data is null.
// Rows must come in order, from `radius` above the first owned one. `scratch` must have started as zeros.
template <int K, class T, class G, class S>
DEBLURKIT_INLINE void backward_line(const LineShape shape, const Taps<const T> taps, const Taps<G> grad_taps,
                                    const BackwardPlane<S> plane, int64_t y, S* scratch) {
  const int size = K ? K : shape.kernel_size, radius = size / 2;
  const int64_t line = shape.line();
  const auto row_of = [&](int tap) DEBLURKIT_LAMBDA { return replicate(y + tap - radius, shape.height); };
  const auto input = [&](int tap, auto at) DEBLURKIT_LAMBDA {
    return leaky_relu(load(plane.input + row_of(tap) * line + at.index, at.part), plane.input_slope);
  };
  const auto grad_sum = [&](auto at) DEBLURKIT_LAMBDA {
    const int64_t i = y * line + at.index;
    return leaky_relu_gradient(load(plane.grad_output + i, at.part), load(plane.output + i, at.part),
                               plane.output_slope);
  };

  // Clearing each row just before its first use finds it in the cache afterwards.
  for (int64_t row = greater(y == 0 ? 0 : y + radius, plane.first); row < lesser(y + radius + 1, plane.last); ++row) {
    clear(plane.grad_input + row * line, line);
  }

  // Hands send(tap, gradient) what each horizontal tap sends back, and returns the vertical pass's result.
  const auto begin = [&](auto at, auto send) DEBLURKIT_LAMBDA {
    const Vector<S> gradient = grad_sum(at);
    Vector<S> sum{};
    for (int tap = 0; tap < size; ++tap) {
      sum += taps.read(tap, at) * input(tap, at);
      send(tap, taps.read(size + tap, at) * gradient);
    }
    return sum;
  };
  const auto finish = [&](auto at, Vector<S> grad_vertical, auto vertical_at) DEBLURKIT_LAMBDA {
    for (int tap = 0; tap < size; ++tap) {
      if (row_of(tap) < plane.first || row_of(tap) >= plane.last) continue;
      S* to = plane.grad_input + row_of(tap) * line + at.index;
      store(to, load(to, at.part) + taps.read(tap, at) * grad_vertical, at.part);
    }
    if (!grad_taps.data) return;
    const Vector<S> gradient = grad_sum(at);
    for (int tap = 0; tap < size; ++tap) {
      grad_taps.write(tap, at, grad_vertical * input(tap, at));
      grad_taps.write(size + tap, at, gradient * vertical_at(tap - radius));
    }
    grad_taps.write(2 * size, at, gradient);
  };

  if constexpr (K == 3) {
    struct Column {
      Vector<S> sum, leftward, kept, rightward;
    };
    const auto produce = [&](auto at) DEBLURKIT_LAMBDA {
      Vector<S> sends[3];
      const Vector<S> sum = begin(at, [&](int tap, Vector<S> value) DEBLURKIT_LAMBDA { sends[tap] = value; });
      return Column{sum, sends[0], sends[1], sends[2]};
    };
    walk<S>(shape.width, shape.lanes, shape.by_pixel, produce, [&](auto at, const auto& window) DEBLURKIT_LAMBDA {
      finish(at, window.here.kept + window.received(&Column::leftward, &Column::rightward),
             [&](int reach) DEBLURKIT_LAMBDA { return window.at(reach, &Column::sum); });
    });
  } else {
    const int64_t pitch = shape.padded_line();
    S* vertical = scratch + shape.margin();
    S* sent = vertical + pitch;  // per horizontal tap, the gradient that each pixel sends to the neighbour it read
    for_each_place<S>(shape, [&](auto at) DEBLURKIT_LAMBDA {
      const auto send = [&](int tap, Vector<S> value)
                            DEBLURKIT_LAMBDA { store(sent + tap * pitch + at.index, value, at.part); };
      store(vertical + at.index, begin(at, send), at.part);
    });
    replicate_margins(vertical, line, shape.lanes, radius);
    fold_margins(sent + radius * pitch, shape, radius);
    for_each_place<S>(shape, [&](auto at) DEBLURKIT_LAMBDA {
      Vector<S> grad_vertical{};
      for (int tap = 0; tap < size; ++tap) {
        grad_vertical += load(sent + tap * pitch + at.index - (tap - radius) * shape.lanes, at.part);
      }
      finish(at, grad_vertical,
             [&](int reach) DEBLURKIT_LAMBDA { return load(vertical + at.index + reach * shape.lanes, at.part); });
    });
  }
}

}  // namespace deblurkit::DEBLURKIT_ISA
