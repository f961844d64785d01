// Winograd's F(4×4, 3×3): a tile of 4×4 outputs from a patch of 6×6 inputs, in 36 multiplications instead of 144.
//
// Along each axis, the patch and the weight are taken to six points, 0, ±a, ±b and infinity, and multiplied there.
// These points keep the coefficients nearer 1 than ±1 and ±2 do, and so lose fewer digits.
#pragma once

#include "cpu/vector.h"

namespace deblurkit::DEBLURKIT_ISA::winograd {

constexpr int kTile = 4, kPatch = 6, kPoints = kPatch * kPatch;
constexpr float a = 0.625f, b = 1.5f;

// The factors that interpolation gives each point. The weight's transform carries them.
constexpr float kAtZero = 1 / (a * a * b * b);
constexpr float kAtA = 1 / (2 * a * a * (a * a - b * b)), kAtB = 1 / (2 * b * b * (b * b - a * a));

using V = Vector<float>;
constexpr int kVector = kLanes<float>;

DEBLURKIT_INLINE Partial up_to(int64_t remaining) { return {static_cast<int>(lesser<int64_t>(remaining, kVector))}; }

struct Input {
  static constexpr int kFrom = kPatch, kTo = kPatch;

  DEBLURKIT_INLINE static void along_axis(const V* in, V* out) {
    const V even_a = in[4] - b * b * in[2], odd_a = in[3] - b * b * in[1];
    const V even_b = in[4] - a * a * in[2], odd_b = in[3] - a * a * in[1];
    out[0] = even_a - a * a * (in[2] - b * b * in[0]);
    out[1] = even_a + a * odd_a, out[2] = even_a - a * odd_a;
    out[3] = even_b + b * odd_b, out[4] = even_b - b * odd_b;
    out[5] = in[5] - b * b * in[3] - a * a * odd_a;
  }
};

struct Weight {
  static constexpr int kFrom = 3, kTo = kPatch;

  DEBLURKIT_INLINE static void along_axis(const V* in, V* out) {
    const V even_a = kAtA * (in[0] + a * a * in[2]), even_b = kAtB * (in[0] + b * b * in[2]);
    out[0] = kAtZero * in[0];
    out[1] = even_a + kAtA * a * in[1], out[2] = even_a - kAtA * a * in[1];
    out[3] = even_b + kAtB * b * in[1], out[4] = even_b - kAtB * b * in[1];
    out[5] = in[2];
  }
};

struct Output {
  static constexpr int kFrom = kPatch, kTo = kTile;

  DEBLURKIT_INLINE static void along_axis(const V* in, V* out) {
    const V even_a = in[1] + in[2], odd_a = in[1] - in[2], even_b = in[3] + in[4], odd_b = in[3] - in[4];
    out[0] = in[0] + even_a + even_b;
    out[1] = a * odd_a + b * odd_b;
    out[2] = a * a * even_a + b * b * even_b;
    out[3] = in[5] + a * a * a * odd_a + b * b * b * odd_b;
  }
};

struct OutputAdjoint {
  static constexpr int kFrom = kTile, kTo = kPatch;

  DEBLURKIT_INLINE static void along_axis(const V* in, V* out) {
    const V even_a = in[0] + a * a * in[2], odd_a = in[1] + a * a * in[3];
    const V even_b = in[0] + b * b * in[2], odd_b = in[1] + b * b * in[3];
    out[0] = in[0];
    out[1] = even_a + a * odd_a, out[2] = even_a - a * odd_a;
    out[3] = even_b + b * odd_b, out[4] = even_b - b * odd_b;
    out[5] = in[3];
  }
};

struct WeightAdjoint {
  static constexpr int kFrom = kPatch, kTo = 3;

  DEBLURKIT_INLINE static void along_axis(const V* in, V* out) {
    const V even_a = kAtA * (in[1] + in[2]), even_b = kAtB * (in[3] + in[4]);
    out[0] = kAtZero * in[0] + even_a + even_b;
    out[1] = kAtA * a * (in[1] - in[2]) + kAtB * b * (in[3] - in[4]);
    out[2] = in[5] + a * a * even_a + b * b * even_b;
  }
};

// Transforms the square read(row, column) along both axes, and gives the result to write(row, column, vector).
template <class Transform, class Read, class Write>
DEBLURKIT_INLINE void transform(Read read, Write write) {
  constexpr int kFrom = Transform::kFrom, kTo = Transform::kTo;
  V columns[kFrom][kTo], in[kFrom], out[kTo];
  DEBLURKIT_UNROLL
  for (int column = 0; column < kFrom; ++column) {
    DEBLURKIT_UNROLL
    for (int row = 0; row < kFrom; ++row) in[row] = read(row, column);
    Transform::along_axis(in, columns[column]);
  }
  DEBLURKIT_UNROLL
  for (int row = 0; row < kTo; ++row) {
    DEBLURKIT_UNROLL
    for (int column = 0; column < kFrom; ++column) in[column] = columns[column][row];
    Transform::along_axis(in, out);
    DEBLURKIT_UNROLL
    for (int column = 0; column < kTo; ++column) write(row, column, out[column]);
  }
}

}  // namespace deblurkit::DEBLURKIT_ISA::winograd
