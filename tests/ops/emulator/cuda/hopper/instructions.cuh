// Stands in for csrc/cuda/hopper/instructions.cuh.
//
// Copies and products take as long as they may: from their start until a thread waits for them, what they write holds
// NaNs, and they read their operands only then. So a missing wait, or a buffer that is reused too soon, spoils the
// result.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <vector>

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

using Batch = std::vector<std::function<void()>>;

inline void finish(Batch& batch) {
  for (const auto& work : batch) work();
  batch.clear();
}

// What a thread has started and not yet waited for.
struct InFlight {
  Batch copies, products;
  std::deque<Batch> closed_products;
  bool products_open;

  static InFlight& own() {
    static InFlight threads[emulator::kProcessors][1024];
    return threads[blockIdx.x % emulator::kProcessors][threadIdx.x];
  }
};

inline std::function<void()> begin_copy(void* to, const void* from, int bytes) {
  std::memset(to, 0xff, bytes);
  return [=] { from ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes); };
}

struct Signal {
  short arrivals, missing;
  int phase;

  void start(int count) { arrivals = missing = count, phase = 0, copies().clear(); }

  void arrive() {
    if (--missing == 0) missing = arrivals, ++phase;
  }

  void wait(int parity) {
    emulator::wait_until([&] { return phase % 2 != parity; });
    finish(copies());
  }

  void arrive_with(void* to, const void* from, int bytes) {
    const auto address = reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from);
    emulator::require((address | bytes) % 16 == 0, "a bulk copy is not aligned to 16 bytes");
    copies().push_back(begin_copy(to, from, bytes));
    arrive();
  }

  Batch& copies() const {
    static std::map<const Signal*, Batch> all;
    return all[this];
  }
};

inline void start_copy(void* to, const void* from, bool present) {
  InFlight::own().copies.push_back(begin_copy(to, present ? from : nullptr, 16));
}

inline void finish_writes() { finish(InFlight::own().copies); }

struct Sums {
  float values[56];
};

inline uint64_t swizzled_matrix(const void* first) {
  emulator::require(reinterpret_cast<uintptr_t>(first) % 1024 == 0, "a swizzled matrix is not aligned to 1,024 bytes");
  return reinterpret_cast<uintptr_t>(first);
}

template <class T>
void multiply(Sums& sums, uint64_t rows, uint64_t columns, int step, bool add) {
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

template <class T>
void start_product(Sums& sums, uint64_t rows, uint64_t columns, int step, bool add) {
  emulator::require(InFlight::own().products_open, "a product starts outside a batch");
  if (!add) std::fill(std::begin(sums.values), std::end(sums.values), NAN);
  InFlight::own().products.push_back([=, &sums] { multiply<T>(sums, rows, columns, step, add); });
}

inline void open_products() { InFlight::own().products_open = true; }

inline void close_products() {
  InFlight& own = InFlight::own();
  own.closed_products.emplace_back().swap(own.products);
  own.products_open = false;
}

// A warp's lanes leave here together, which is what lets one of them release the operands.
template <int Unfinished>
void wait_for_products() {
  auto& batches = InFlight::own().closed_products;
  for (; batches.size() > Unfinished; batches.pop_front()) finish(batches.front());
  emulator::shuffle(0, 0);
}

inline void pin(Sums&) {}

}  // namespace deblurkit::gpu::hopper
