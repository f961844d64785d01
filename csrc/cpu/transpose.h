// Transposing matrices, a square of vectors at a time.
#pragma once

#include "cpu/vector.h"

namespace deblurkit::DEBLURKIT_ISA {

template <class S>
using Square = Vector<S>[kLanes<S>];

// Zipping each row of the upper half with one of the lower rotates the bits of an element's row and column by one.
template <class S>
DEBLURKIT_INLINE void transpose(Square<S>& square) {
  constexpr int kHalf = kLanes<S> / 2;
  DEBLURKIT_UNROLL
  for (int size = 1; size < kLanes<S>; size *= 2) {
    Square<S> zipped;
    DEBLURKIT_UNROLL
    for (int row = 0; row < kHalf; ++row) {
      zipped[2 * row] = square[row], zipped[2 * row + 1] = square[row + kHalf];
      permute<Zip, S>(zipped[2 * row], zipped[2 * row + 1]);
    }
    DEBLURKIT_UNROLL
    for (int row = 0; row < kLanes<S>; ++row) square[row] = zipped[row];
  }
}

// Takes a (rows, columns) matrix from read(row, column, part), and gives it to write(column, row, vector, part).
template <class S, class Read, class Write>
DEBLURKIT_INLINE void transpose(int64_t rows, int64_t columns, Read read, Write write) {
  for_each_vector<S>(rows, [&](int64_t row, auto height) DEBLURKIT_LAMBDA {
    for_each_vector<S>(columns, [&](int64_t column, auto width) DEBLURKIT_LAMBDA {
      Square<S> square;
      DEBLURKIT_UNROLL
      for (int i = 0; i < kLanes<S>; ++i) square[i] = covers(height, i) ? read(row + i, column, width) : Vector<S>{};
      transpose<S>(square);
      DEBLURKIT_UNROLL
      for (int i = 0; i < kLanes<S>; ++i) {
        if (covers(width, i)) write(column + i, row, square[i], height);
      }
    });
  });
}

// The same between two matrices in memory, whose rows are a pitch apart. Elements keep their bits.
template <class S>
void transpose(const S* from, int64_t from_pitch, int64_t rows, int64_t columns, S* to, int64_t to_pitch) {
  transpose<S>(
      rows, columns,
      [=](int64_t row, int64_t i, auto part) DEBLURKIT_LAMBDA { return load(from + row * from_pitch + i, part); },
      [=](int64_t row, int64_t i, Vector<S> vector, auto part)
          DEBLURKIT_LAMBDA { store(to + row * to_pitch + i, vector, part); });
}

}  // namespace deblurkit::DEBLURKIT_ISA
