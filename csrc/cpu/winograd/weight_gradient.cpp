// The gradient of `convolve`'s weight. At each of Winograd's points, the sum over the tiles is a matrix product.
//
// With few channels, each worker keeps sums of its own in its cache. With many there is one set of sums, and workers
// share first the reading of a round of tiles and then its points.
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/product.h"
#include "cpu/threads.h"
#include "cpu/winograd/tiles.h"

namespace deblurkit::DEBLURKIT_ISA {

using namespace winograd;

void convolve_weight_gradient(View x, View grad, View grad_weight) {
  constexpr int64_t kRound = 64, kMostOwnedSums = 20000;  // of each point
  const Tiles tiles = Tiles::of(x);
  const int64_t sources = x.size[1], targets = grad.size[1], columns = round_up(sources, kVector);
  const int64_t patch_row = odd_lines(sources), patch_pitch = odd_lines(kRound * patch_row);
  const int64_t grad_row = odd_lines(targets), grad_pitch = odd_lines(kRound * grad_row);
  const int64_t sum_pitch = odd_lines(targets * patch_row);
  const int64_t most_owners = sum_pitch <= kMostOwnedSums ? divide_up(tiles.count, kRound) : 1;
  const int64_t owners = count_workers(most_owners, kRound * kPoints * sum_pitch);
  const Scratch rounds(owners, kPoints * (patch_pitch + grad_pitch) * sizeof(float), Source::kept);
  const Scratch all_sums(owners, kPoints * sum_pitch * sizeof(float), Source::kept);

  // A parallel loop within another runs on the thread that meets it.
  parallel_shares(tiles.count, owners, [&](int64_t owner, int64_t begin, int64_t end) {
    float *const patches = static_cast<float*>(rounds.part(owner)), *const grads = patches + kPoints * patch_pitch;
    for (int64_t first = begin; first < end; first += kRound) {
      const int64_t count = lesser(kRound, end - first);
      parallel_for(count, kPoints * (patch_row + grad_row), [&](int64_t i) {
        read_tile<Input>(x, tiles[first + i], patches + i * patch_row, patch_pitch);
        read_tile<OutputAdjoint>(grad, tiles[first + i], grads + i * grad_row, grad_pitch);
      });
      parallel_for(kPoints, count * targets * columns / 4, [&](int64_t point) {
        float* sum = static_cast<float*>(all_sums.part(owner)) + point * sum_pitch;
        if (first == begin) clear(sum, sum_pitch);
        multiply<float>({targets, columns, count,                   //
                         grads + point * grad_pitch, 1, grad_row,   //
                         patches + point * patch_pitch, patch_row,  //
                         sum, patch_row, sum, patch_row});
      });
    }
  });

  float* const sums = static_cast<float*>(all_sums.part(0));
  parallel_for(kPoints, (owners - 1) * sum_pitch, [&](int64_t point) {
    for (int64_t owner = 1; owner < owners; ++owner) {
      const float* share = static_cast<const float*>(all_sums.part(owner));
      for (int64_t i = point * sum_pitch, end = i + sum_pitch; i < end; ++i) sums[i] += share[i];
    }
  });

  prefer_huge_pages(grad_weight);
  parallel_for(targets, kPoints * sources, [&](int64_t target) {
    const float* from = sums + target * patch_row;
    float* to = static_cast<float*>(grad_weight.data) + target * 9 * sources;
    for_each_vector<float>(sources, [&](int64_t i, auto part) DEBLURKIT_LAMBDA {
      transform<WeightAdjoint>(
          [&](int y, int x) DEBLURKIT_LAMBDA { return load(from + (y * kPatch + x) * sum_pitch + i, Whole{}); },
          [&](int y, int x, V value) DEBLURKIT_LAMBDA { store(to + (3 * y + x) * sources + i, value, part); });
    });
  });
}

}  // namespace deblurkit::DEBLURKIT_ISA
