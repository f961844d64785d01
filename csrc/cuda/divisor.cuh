#pragma once

#include "cuda/launch.cuh"

namespace deblurkit::gpu {

// Division of numbers below 2³¹ by a multiplication (Granlund and Montgomery).
struct Divisor {
  int value, shift;
  uint32_t multiplier;

  static Divisor of(int64_t value) {
    int shift = 0;
    while (int64_t{1} << shift < value) ++shift;
    return {static_cast<int>(value), shift, static_cast<uint32_t>((((int64_t{1} << shift) - value) << 32) / value + 1)};
  }

  DEBLURKIT_DEVICE int divide(int number, int& remainder) const {
    const int quotient = static_cast<int>((__umulhi(number, multiplier) + number) >> shift);
    remainder = number - quotient * value;
    return quotient;
  }
};

}  // namespace deblurkit::gpu
