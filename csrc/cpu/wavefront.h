// Running a chain of iterations down the rows together, each a little behind the one before it.
#pragma once

#include "common/planes.h"
#include "cpu/threads.h"

namespace deblurkit::DEBLURKIT_ISA {

// Calls body(worker, n, row) for every iteration and row, once iteration n - 1 has done all rows within `radius`.
// Two states may take turns: by then nothing needs the row of state n - 1 that this one's result replaces.
//
// Where a worker's rows meet another's within an image, each iteration stops `radius` rows short of the last one. The
// seams that this leaves are closed afterwards, an iteration at a time.
template <class Body>
void sweep_wavefront(const Planes& planes, int64_t iterations, int64_t radius, int64_t workers, Body body) {
  struct Rows {
    int64_t begin, end;
  };
  const auto inner = [&](int64_t n, int64_t begin, int64_t end) {
    const int64_t first = lesser(begin % planes.height ? begin + n * radius : begin, end);
    return Rows{first, greater(end % planes.height ? end - n * radius : end, first)};
  };
  parallel_shares(planes.rows(), workers, [&](int64_t worker, int64_t begin, int64_t end) {
    for (int64_t front = begin; front < end + iterations * radius; ++front) {
      for (int64_t n = 0, row = front; n < iterations; ++n, row -= radius) {
        const Rows rows = inner(n, begin, end);
        if (row >= rows.begin && row < rows.end) body(worker, n, row);
      }
    }
  });
  if (planes.batch % workers == 0) return;  // whole images have no seams
  for (int64_t n = 1; n < iterations; ++n) {
    parallel_shares(planes.rows(), workers, [&](int64_t worker, int64_t begin, int64_t end) {
      const Rows done = inner(n, begin, end);
      for (int64_t row = begin; row < end; ++row) {
        if (row < done.begin || row >= done.end) body(worker, n, row);
      }
    });
  }
}

}  // namespace deblurkit::DEBLURKIT_ISA
