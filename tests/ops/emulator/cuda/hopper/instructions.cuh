// Stands in for csrc/cuda/hopper/instructions.cuh. Copies and products finish as soon as they start.
#pragma once

#include "cuda/scalar.cuh"

#if defined(__CUDA_ARCH__)
#define DEBLURKIT_HOPPER 0
#else
#define DEBLURKIT_HOPPER 1
#endif

namespace deblurkit::gpu::hopper {

template <int Count>
void give_up_registers() {}

template <int Count>
void take_registers() {}

inline void wait_at(int barrier, int threads) { emulator::arrive_at(barrier, threads, true); }
inline void pass(int barrier, int threads) { emulator::arrive_at(barrier, threads, false); }

struct Signal {
  short arrivals, missing;
  int phase;

  void start(int count) { arrivals = missing = count, phase = 0; }

  void arrive() {
    if (--missing == 0) missing = arrivals, ++phase;
  }

  void wait(int parity) {
    emulator::wait_until([&] { return phase % 2 != parity; });
  }

  void arrive_with(void* to, const void* from, int bytes) {
    std::memcpy(to, from, bytes);
    arrive();
  }
};

inline void start_copy(void* to, const void* from, bool present) {
  *static_cast<uint4*>(to) = present ? *static_cast<const uint4*>(from) : uint4{};
}

struct Sums {
  float values[56];
};

inline uint64_t swizzled_matrix(const void* first) {
  emulator::require(reinterpret_cast<uintptr_t>(first) % 1024 == 0, "a swizzled matrix is not aligned to 1,024 bytes");
  return reinterpret_cast<uintptr_t>(first);
}

template <class T>
void start_product(Sums& sums, uint64_t rows, uint64_t columns, int step, bool add) {
  const auto term = [&](uint64_t matrix, int row, int index) {
    return widen(reinterpret_cast<const T*>(matrix)[row * 64 + ((16 * step + index) ^ row % 8 * 8)]);
  };
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32 % 4;
  for (int index = 0; index < 56; ++index) {
    const int row = 16 * warp + lane / 4 + index / 2 % 2 * 8, column = index / 4 * 8 + lane % 4 * 2 + index % 2;
    float sum = add ? sums.values[index] : 0;
    for (int i = 0; i < 16; ++i) sum += term(rows, row, i) * term(columns, column, i);
    sums.values[index] = sum;
  }
}

// A warp's lanes get here together, which is what lets one of them release the operands.
template <int Unfinished>
void wait_for_products() {
  emulator::shuffle(0, 0);
}

inline void finish_writes() {}
inline void open_products() {}
inline void close_products() {}
inline void pin(Sums&) {}

}  // namespace deblurkit::gpu::hopper
