// A zero-padded 3×3 convolution, its bias, LeakyReLU and a residual, on channels-last float32 tensors.
//
// At each of Winograd's points, the sum over the channels is a matrix product. A worker takes a batch of tiles from the
// input to the output while their patches and sums are in the cache.
#include "cpu/kernels.h"
#include "cpu/winograd/tiles.h"
#include "cpu/winograd/weights.h"

namespace deblurkit::DEBLURKIT_ISA {
namespace {

using namespace winograd;

constexpr int64_t kBatch = 36;                             // tiles in one product
constexpr int64_t kSumPitch = odd_lines(kBatch * kPanel);  // between two points' sums

// What follows the products.
struct Finish {
  View out;
  const float *bias, *residual;  // either may be null
  float slope;

  // Turns a tile's sums into its outputs in the panel from `target` on.
  void write_tile(Tile tile, int64_t target, const float* sums) const {
    const int64_t channels = out.size[1], line = out.size[3] * channels, first = tile.pixel * channels + target;
    const int64_t rows = out.size[2] - tile.top, columns = out.size[3] - tile.left;
    float* to = static_cast<float*>(out.data) + first;
    const float* addend = residual ? residual + first : nullptr;
    const float leak = slope;  // a member would be read again after every store
    for_each_vector<float>(lesser(kPanel, channels - target), [&](int64_t lane, auto part) DEBLURKIT_LAMBDA {
      const V shift = bias ? load(bias + target + lane, part) : V{};
      transform<Output>([&](int y, int x)
                            DEBLURKIT_LAMBDA { return load(sums + (y * kPatch + x) * kSumPitch + lane, Whole{}); },
                        [&](int y, int x, V sum) DEBLURKIT_LAMBDA {
                          if (y >= rows || x >= columns) return;
                          const int64_t at = y * line + x * channels + lane;
                          const V value = leaky_relu(sum + shift, leak);
                          prefetch(to + at + kPixelsAhead * channels);
                          if (addend) prefetch(addend + at + kPixelsAhead * channels);
                          store(to + at, addend ? value + load(addend + at, part) : value, part);
                        });
    });
  }
};

}  // namespace

void convolve(View x, View weight, View bias, View residual, View out, double slope, bool adjoint) {
  prefer_huge_pages(out);
  const Weights weights(weight, adjoint);
  const Finish finish{out, static_cast<const float*>(bias.data), static_cast<const float*>(residual.data),
                      static_cast<float>(slope)};
  const Tiles tiles = Tiles::of(x);
  const int64_t patch_pitch = odd_lines(kBatch * weights.depth);
  const int64_t workers = count_workers(tiles.count, 4 * weights.depth * round_up(weights.targets, kVector));
  const Scratch all_patches(workers, kPoints * patch_pitch * sizeof(float), Source::kept);
  const Scratch all_sums(workers, kPoints * kSumPitch * sizeof(float), Source::kept);
  static constexpr float kZeros[kPanel] = {};

  parallel_shares(tiles.count, workers, [&](int64_t worker, int64_t begin, int64_t end) {
    float *patches = static_cast<float*>(all_patches.part(worker)), *sums = static_cast<float*>(all_sums.part(worker));
    for (int64_t first = begin; first < end; first += kBatch) {
      const int64_t count = lesser(kBatch, end - first);
      Tile batch[kBatch];
      for (int64_t i = 0; i < count; ++i) {
        batch[i] = tiles[first + i];
        read_tile<Input>(x, batch[i], patches + i * weights.depth, patch_pitch);
      }
      for (int64_t target = 0; target < weights.targets; target += kPanel) {
        const int64_t columns = weights.width(target);
        for (int point = 0; point < kPoints; ++point) {
          multiply<float>({count, columns, weights.sources,                  //
                           patches + point * patch_pitch, weights.depth, 1,  //
                           weights.matrix(target, point), columns,           //
                           kZeros, 0, sums + point * kSumPitch, kPanel});
        }
        for (int64_t i = 0; i < count; ++i) finish.write_tile(batch[i], target, sums + i * kPanel);
      }
    }
  });
}

}  // namespace deblurkit::DEBLURKIT_ISA
