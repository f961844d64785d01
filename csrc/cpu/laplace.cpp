// The Laplacian with a replicated border is symmetric, so this kernel is also its own backward pass.
#include "common/planes.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/sliding.h"
#include "cpu/threads.h"

namespace deblurkit::DEBLURKIT_ISA {
namespace {

// Two output rows, from four input rows: a core reads two new rows from memory faster than one after the other.
template <class T>
struct RowPair {
  using S = Accumulator<T>;

  struct Columns {
    Vector<T> upper, lower;  // sums of three samples
  };

  const T* rows[4];
  T *upper, *lower;  // `lower` is null past an odd height
  S centre;

  template <class Part>
  DEBLURKIT_INLINE Columns columns(int64_t i, Part part) const {
    const Vector<T> shared = load(rows[1] + i, part) + load(rows[2] + i, part);
    return {load(rows[0] + i, part) + shared, shared + load(rows[3] + i, part)};
  }

  template <class Part>
  DEBLURKIT_INLINE void write(int64_t i, Vector<T> upper_sum, Vector<T> lower_sum, Part part) const {
    const Vector<T> first = centre * load(rows[1] + i, part) - upper_sum;
    const Vector<T> second = centre * load(rows[2] + i, part) - lower_sum;
    store(upper + i, first, part);
    if (lower) store(lower + i, second, part);
  }
};

// Each column is summed once, and slides through registers from right neighbour to centre to left neighbour.
template <class T>
void filter_contiguous(const RowPair<T> pair, int64_t width) {
  using S = Accumulator<T>;
  using Columns = typename RowPair<T>::Columns;
  const auto columns = [&](int64_t x, auto part) DEBLURKIT_LAMBDA { return pair.columns(x, part); };
  slide<S>(width, columns, [&](int64_t x, auto part, const auto& window) DEBLURKIT_LAMBDA {
    const auto sum = [&](auto row) DEBLURKIT_LAMBDA { return window.left(row) + window.here.*row + window.right(row); };
    prefetch_next_rows(pair.rows[2], 2 * width, 2 * x, 2), prefetch_next_rows(pair.upper, 2 * width, 2 * x, 2);
    pair.write(x, sum(&Columns::upper), sum(&Columns::lower), part);
  });
}

// Neighbours are a pixel apart whatever the channel, so vectors may straddle pixels and are full even for RGB.
template <class T>
void filter_channels_last(const RowPair<T> pair, int64_t line, int64_t pixel) {
  const auto filter = [&](int64_t begin, int64_t end, int64_t left, int64_t right) DEBLURKIT_LAMBDA {
    for_each_vector<T>(end - begin, [&](int64_t offset, auto part) DEBLURKIT_LAMBDA {
      const int64_t i = begin + offset;
      prefetch_stream(pair.rows[2] + i + right), prefetch_stream(pair.rows[3] + i + right);
      const auto a = pair.columns(i - left, part), b = pair.columns(i, part), c = pair.columns(i + right, part);
      pair.write(i, a.upper + b.upper + c.upper, a.lower + b.lower + c.lower, part);
    });
  };
  if (line == pixel) return filter(0, line, 0, 0);
  filter(0, pixel, 0, pixel), filter(pixel, line - pixel, pixel, pixel), filter(line - pixel, line, pixel, 0);
}

}  // namespace

void laplace(View x, View out, bool residual, bool channels_last) {
  const Planes planes = Planes::dense(x, channels_last);
  const int64_t line = planes.line(), pairs = divide_up(planes.height, 2);
  prefer_huge_pages(out);
  with_type(x.dtype, [&](auto element) {
    using T = decltype(element);
    parallel_for(planes.groups * planes.batch * pairs, 2 * line, [&](int64_t index) {
      const int64_t top = index / pairs * planes.height, y = index % pairs * 2;
      const auto row = [&](int step) {
        return static_cast<const T*>(x.data) + (top + replicate(y + step, planes.height)) * line;
      };
      T* upper = static_cast<T*>(out.data) + (top + y) * line;
      const RowPair<T> pair{{row(-1), row(0), row(1), row(2)},
                            upper,
                            y + 1 < planes.height ? upper + line : nullptr,
                            Accumulator<T>(laplace_centre(residual))};
      planes.lanes == 1 ? filter_contiguous(pair, line) : filter_channels_last(pair, line, planes.lanes);
    });
  });
}

}  // namespace deblurkit::DEBLURKIT_ISA
