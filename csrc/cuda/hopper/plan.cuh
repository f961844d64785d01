// How predict_iac is cut up on Hopper, for k = 3 and a half-precision guide.
//
// The planes are cut into strips of four rows, and the strips' columns are numbered end to end. A *team* of four warps
// has 32 consecutive columns, of which the outer two are halo. It predicts their taps for one group of 16 channels at a
// time, and each thread is left holding all taps of a column's four pixels for four channels.
#pragma once

#include "common/planes.h"
#include "cuda/filter_map.cuh"

namespace deblurkit::gpu::hopper {

constexpr int kTeam = 4 * kWarp, kTeams = 2;
constexpr int kRows = 4, kColumns = 32, kOwnedColumns = kColumns - 2;

// Operands go to the tensor cores in chunks of 64 of the guide's channels.
constexpr int kChunkTerms = 64, kChunkRowBytes = 128, kMostChunks = 4;
constexpr int kGuideChunkBytes = kRows * kColumns * kChunkRowBytes;
constexpr int kWeightChunkBytes = kTaps * kGroupLanes * kChunkRowBytes;

// Where the `packet`-th 16 bytes of a chunk's row lie.
DEBLURKIT_DEVICE int swizzled(int row, int packet) { return row * kChunkRowBytes + (packet ^ row % 8) * 16; }

struct Plan {
  const void* guide;             // (pixels, depth)
  const unsigned char* weights;  // as chunks, by iteration, group and depth
  const float* bias;
  int height, width, strips, columns, pixels, groups, depth, chunks;
  int tiles, shares;  // a block's job is a tile, its teams' columns, for one share of the groups
  int blocks;
  int first, count, direction;  // the iterations of this launch
  unsigned* arrivals;           // at the barriers between iterations

  DEBLURKIT_INLINE int channels() const { return groups * static_cast<int>(kGroupLanes); }
  DEBLURKIT_INLINE int64_t state_size() const { return int64_t{pixels} * channels(); }
};

// Also queues the repacking of the weight. The caller chooses the iterations.
Plan make_plan(const Context& context, const View& x, const View& guide, const View& weight, const View& bias);

}  // namespace deblurkit::gpu::hopper
