// A block's product of Rows guide pixels with kColumns rows of the weight, from operands staged in shared memory.
#pragma once

#include <mma.h>

#include "cuda/packet.cuh"

namespace deblurkit::gpu {

constexpr int kColumns = 112;  // the 7 taps of 16 channels

// A stage holds four packets of the summed axis for each pixel, then for each column. A fifth packet of padding puts
// eight consecutive rows in different banks.
constexpr int kStagePackets = 4, kStagePitch = 5;

template <class T, int Rows>
struct TensorCoreProduct {
  static_assert(Rows == 128 && kThreads == 256, "eight warps, each with 32 pixels and up to 64 columns");
  static constexpr int kPitch = kStagePitch * kWidePacket<T>;

  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sums[2][4];
  int row, column, columns;

  DEBLURKIT_DEVICE explicit TensorCoreProduct(int wanted_columns)
      : row(threadIdx.x / 32 % 4 * 32), column(threadIdx.x / 128 * 64), columns(wanted_columns) {
#pragma unroll
    for (int i = 0; i < 8; ++i) nvcuda::wmma::fill_fragment(sums[i / 4][i % 4], 0.0f);
  }

  DEBLURKIT_DEVICE void add(const uint4* stage) {
    using namespace nvcuda::wmma;
    const T* operands = reinterpret_cast<const T*>(stage);
#pragma unroll
    for (int term = 0; term < kStagePackets * kWidePacket<T>; term += 16) {
      fragment<matrix_a, 16, 16, 16, T, row_major> pixels[2];
      load_matrix_sync(pixels[0], operands + row * kPitch + term, kPitch);
      load_matrix_sync(pixels[1], operands + (row + 16) * kPitch + term, kPitch);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        if (column + 16 * j >= columns) continue;
        fragment<matrix_b, 16, 16, 16, T, col_major> weights;
        load_matrix_sync(weights, operands + (Rows + column + 16 * j) * kPitch + term, kPitch);
        mma_sync(sums[0][j], pixels[0], weights, sums[0][j]);
        mma_sync(sums[1][j], pixels[1], weights, sums[1][j]);
      }
    }
  }

  DEBLURKIT_DEVICE void store(float* out) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int first_row = row + 16 * (i / 4), first_column = column + 16 * (i % 4);
      if (first_column >= columns) continue;
      nvcuda::wmma::store_matrix_sync(out + first_row * kColumns + first_column, sums[i / 4][i % 4], kColumns,
                                      nvcuda::wmma::mem_row_major);
    }
  }
};

// The same on ordinary cores, in full precision. Each thread has every sixteenth row and column.
template <class T, int Rows>
struct PlainProduct {
  using S = Accumulator<T>;
  static constexpr int kRowsEach = Rows / 16, kColumnsEach = kColumns / 16, N = kWidePacket<T>;

  S sums[kRowsEach][kColumnsEach] = {};
  int row, column;

  DEBLURKIT_DEVICE explicit PlainProduct(int) : row(threadIdx.x / 16), column(threadIdx.x % 16) {}

  DEBLURKIT_DEVICE void add(const uint4* stage) {
#pragma unroll 1
    for (int packet = 0; packet < kStagePackets; ++packet) {
      const auto operand = [&](int index) { return Packet<T, N>{stage[index * kStagePitch + packet]}; };
      Packet<T, N> weights[kColumnsEach];
#pragma unroll
      for (int j = 0; j < kColumnsEach; ++j) weights[j] = operand(Rows + column + 16 * j);
#pragma unroll
      for (int i = 0; i < kRowsEach; ++i) {
        const Packet<T, N> pixel = operand(row + 16 * i);
#pragma unroll
        for (int j = 0; j < kColumnsEach; ++j) {
#pragma unroll
          for (int term = 0; term < N; ++term) sums[i][j] += pixel[term] * weights[j][term];
        }
      }
    }
  }

  DEBLURKIT_DEVICE void store(S* out) const {
#pragma unroll
    for (int i = 0; i < kRowsEach; ++i) {
#pragma unroll
      for (int j = 0; j < kColumnsEach; ++j) out[(row + 16 * i) * kColumns + column + 16 * j] = sums[i][j];
    }
  }
};

// Turing's tensor cores take float16 only.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
template <class T>
constexpr bool kOnTensorCores = std::is_same_v<T, __half>;
#else
template <class T>
constexpr bool kOnTensorCores = sizeof(T) == 2;
#endif

template <class T, int Rows>
using TileProduct = std::conditional_t<kOnTensorCores<T>, TensorCoreProduct<T, Rows>, PlainProduct<T, Rows>>;

}  // namespace deblurkit::gpu
