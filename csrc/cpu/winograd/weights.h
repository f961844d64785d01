// A convolution's weights at Winograd's points, laid out for the matrix products.
#pragma once

#include "cpu/memory.h"
#include "cpu/product.h"
#include "cpu/threads.h"
#include "cpu/transpose.h"
#include "cpu/winograd/transforms.h"

namespace deblurkit::DEBLURKIT_ISA::winograd {

constexpr int64_t kPanel = round_up(kTileVectors * kVector, 16);  // output channels in one product

// Those of one point and one panel of output channels are a (depth, width) matrix.
class Weights {
 public:
  const int64_t targets, sources, depth;

  // `weight` is channels-last. The adjoint convolution swaps its two kinds of channel and turns its taps round.
  Weights(const View& weight, bool adjoint)
      : targets(weight.size[adjoint]),
        sources(weight.size[!adjoint]),
        depth(round_up(sources, kVector)),
        pitch_(odd_lines(depth * kPanel)),
        memory_(divide_up(targets, kPanel), kPoints * pitch_ * sizeof(float), Source::kept) {
    const int64_t vectors = depth / kVector;
    parallel_for(divide_up(targets, kPanel) * vectors, kPoints * kPanel * kVector, [&](int64_t i) {
      fill(static_cast<const float*>(weight.data), adjoint, i / vectors * kPanel, i % vectors * kVector);
    });
  }

  int64_t width(int64_t target) const { return lesser(kPanel, round_up(targets - target, kVector)); }

  float* matrix(int64_t target, int point) const {
    return static_cast<float*>(memory_.part(target / kPanel)) + point * pitch_;
  }

 private:
  // A square of one tap of the (rows, 3, 3, columns) weight, with zeros past its edges.
  static void read(const float* weight, int64_t rows, int64_t columns, int64_t row, int tap, int64_t column,
                   Square<float>& square) {
    for (int i = 0; i < kVector; ++i, ++row) {
      square[i] = row < rows ? load(weight + (row * 9 + tap) * columns + column, up_to(columns - column)) : V{};
    }
  }

  void fill(const float* weight, bool adjoint, int64_t panel, int64_t source) const {
    const int64_t row = width(panel), pitch = pitch_;
    for (int64_t lane = 0; lane < row; lane += kVector) {
      Square<float> taps[9];
      for (int tap = 0; tap < 9; ++tap) {
        if (adjoint) {
          read(weight, sources, targets, source, 8 - tap, panel + lane, taps[tap]);
        } else {
          read(weight, targets, sources, panel + lane, tap, source, taps[tap]);
          transpose<float>(taps[tap]);
        }
      }
      float* to = matrix(panel, 0) + source * row + lane;
      for (int i = 0; i < kVector; ++i, to += row) {
        transform<Weight>([&](int y, int x) DEBLURKIT_LAMBDA { return taps[3 * y + x][i]; },
                          [&](int y, int x, V value)
                              DEBLURKIT_LAMBDA { store(to + (y * kPatch + x) * pitch, value, Whole{}); });
      }
    }
  }

  const int64_t pitch_;
  const Scratch memory_;
};

}  // namespace deblurkit::DEBLURKIT_ISA::winograd
