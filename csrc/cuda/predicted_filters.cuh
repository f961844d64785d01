// Filters that exist only in shared memory: each tile computes its own from the guide.
#pragma once

#include "cuda/iac_tile.cuh"
#include "cuda/tile_product.cuh"

namespace deblurkit::gpu {

// K is the kernel size, or 0 for any. The guide is (pixels, depth) and the weight (rows, depth), both dense.
template <class T, int K>
struct PredictedFilters {
  using Element = T;
  using S = Accumulator<T>;
  static constexpr int kKernelSize = K;
  static constexpr int kSlots = 512 / sizeof(S);  // 56 kB of filters, within every supported GPU's 64 kB
  static constexpr int kItems = kSlots * kGroupLanes / kThreads;
  static constexpr int kBlocksPerProcessor = kOnTensorCores<T> ? 2 : 1;

  const T *guide, *weight;
  const S* bias;
  int depth;

  static PredictedFilters of(const View& guide, const View& weight, const View& bias) {
    if (!fits_packets<T>(guide.size[1], {guide.data, weight.data})) {
      throw std::invalid_argument("the rows of the guide and the weight must be whole, aligned packets");
    }
    return {static_cast<const T*>(guide.data), static_cast<const T*>(weight.data), static_cast<const S*>(bias.data),
            static_cast<int>(guide.size[1])};
  }

  // The more taps, the fewer lanes fit in a tile's columns.
  static Tiling tiling(const View& x, int kernel_size) {
    if (2 * kernel_size + 1 > kColumns) throw std::length_error("the kernel size is too large for IAC on CUDA");
    int lane_shift = 0;
    while (1 << lane_shift < kGroupLanes && (2 * kernel_size + 1) << (lane_shift + 1) <= kColumns) ++lane_shift;
    return Tiling::of(Planes::of(x, kGroupLanes), x.size[1], kernel_size, kSlots, lane_shift, true);
  }

  static int shared_bytes(int) { return (kSlots + 1) * kColumns * sizeof(S); }

  // Leaves the first `taps` taps of iteration n in shared memory, as (slots, taps, lanes), with a row of biases after.
  DEBLURKIT_DEVICE void prepare(const Tiling& tiling, const Tile& tile, int64_t n, int taps) const {
    const int thread = threadIdx.x, columns = taps << tiling.lane_shift;
    const int64_t first_weight_row = n * (2 * tiling.kernel_size + 1) * tiling.channels;
    const auto weight_row = [&](int column) {
      const int tap = column >> tiling.lane_shift;
      const int channel = tile.span * static_cast<int>(kGroupLanes) + tile.lane + column - (tap << tiling.lane_shift);
      return column < columns && channel < tiling.channels ? tap * tiling.channels + channel : -1;
    };
    if (thread < kColumns) {
      filters()[kSlots * kColumns + thread] = weight_row(thread) < 0 ? 0 : bias[first_weight_row + weight_row(thread)];
    }

    // Each thread copies the same packet of a few of the stage's rows: the guide's first, then the weight's.
    const int packet = thread % kStagePackets, first_row = thread / kStagePackets;
    const T* guide_rows = guide + (tile.start - tile.span * tiling.span_pixels) * depth;
    const T* weight_rows = weight + first_weight_row * depth;
    uint4 fetched[kCopies];
    const auto fetch_stage = [&](int term) {
#pragma unroll
      for (int copy = 0; copy < kCopies; ++copy) {
        const int row = first_row + copy * kRowsPerCopy, first_term = term + packet * kWidePacket<T>;
        fetched[copy] = copy < kSlots / kRowsPerCopy
                            ? fetch(guide_rows, row < tile.end ? row - tile.begin : -1, first_term)
                            : fetch(weight_rows, weight_row(row - kSlots), first_term);
      }
    };

    // Two stages take turns in the memory that the filters will fill, and the next is in flight during each product.
    TileProduct<T, kSlots> product(columns);
    fetch_stage(0);
#pragma unroll 1
    for (int term = 0; term < depth; term += kStageTerms) {
      uint4* stage = reinterpret_cast<uint4*>(shared_memory()) + term / kStageTerms % 2 * kStageRows * kStagePitch;
#pragma unroll
      for (int copy = 0; copy < kCopies; ++copy) {
        stage[(first_row + copy * kRowsPerCopy) * kStagePitch + packet] = fetched[copy];
      }
      __syncthreads();
      fetch_stage(term + kStageTerms);
      product.add(stage);
    }
    __syncthreads();
    product.store(filters());
    __syncthreads();
  }

  DEBLURKIT_DEVICE S tap(const Tiling& tiling, int64_t, int index, const Site& site) const {
    const int column = (index << tiling.lane_shift) + site.tile_lane;
    return filters()[site.slot * kColumns + column] + filters()[kSlots * kColumns + column];
  }

  // A site's exchanged values overwrite its own taps, from `first_tap` on.
  DEBLURKIT_DEVICE Exchange<S> exchange(const Tiling& tiling, int first_tap) const {
    return {filters() + (first_tap << tiling.lane_shift), 1 << tiling.lane_shift, kColumns};
  }

 private:
  static constexpr int kStageTerms = kStagePackets * kWidePacket<T>, kRowsPerCopy = kThreads / kStagePackets;
  static constexpr int kCopies = (kSlots + kColumns + kRowsPerCopy - 1) / kRowsPerCopy;
  static constexpr int kStageRows = kCopies * kRowsPerCopy;
  static_assert(kSlots % kRowsPerCopy == 0, "a copy is of the guide or of the weight");
  static_assert(2 * kStageRows * kStagePitch * sizeof(uint4) <= kSlots * kColumns * sizeof(S), "stages spare the bias");

  DEBLURKIT_DEVICE static S* filters() { return reinterpret_cast<S*>(shared_memory()); }

  // A packet of a (rows, depth) matrix, or zeros for a negative row or past the last term.
  DEBLURKIT_DEVICE uint4 fetch(const T* matrix, int row, int term) const {
    if (row < 0 || term >= depth) return {0, 0, 0, 0};
    return *reinterpret_cast<const uint4*>(matrix + int64_t{row} * depth + term);
  }
};

}  // namespace deblurkit::gpu
