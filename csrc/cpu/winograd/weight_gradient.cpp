// The gradient of `convolve`'s weight. At each of Winograd's points, the sum over the tiles is a matrix product.
//
// Workers share the reading of a round of tiles, and then the points. So each sum has one owner, and its order does not
// depend on their number.
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/product.h"
#include "cpu/threads.h"
#include "cpu/winograd/tiles.h"

namespace deblurkit::DEBLURKIT_ISA {

using namespace winograd;

void convolve_weight_gradient(View x, View grad, View grad_weight) {
  constexpr int64_t kRound = 128;
  const Tiles tiles = Tiles::of(x);
  const int64_t sources = x.size[1], targets = grad.size[1], columns = round_up(sources, kVector);
  const int64_t patch_row = odd_lines(sources), patch_pitch = odd_lines(kRound * patch_row);
  const int64_t grad_row = odd_lines(targets), grad_pitch = odd_lines(kRound * grad_row);
  const int64_t sum_pitch = odd_lines(targets * patch_row);
  const Scratch memory(1, kPoints * (patch_pitch + grad_pitch + sum_pitch) * sizeof(float));
  float* const patches = static_cast<float*>(memory.part(0));
  float *const grads = patches + kPoints * patch_pitch, *const sums = grads + kPoints * grad_pitch;

  for (int64_t first = 0; first < tiles.count; first += kRound) {
    const int64_t count = lesser(kRound, tiles.count - first);
    parallel_for(count, kPoints * (patch_row + grad_row), [&](int64_t i) {
      read_tile<Input>(x, tiles[first + i], patches + i * patch_row, patch_pitch);
      read_tile<OutputAdjoint>(grad, tiles[first + i], grads + i * grad_row, grad_pitch);
    });
    parallel_for(kPoints, count * targets * columns / 4, [&](int64_t point) {
      float* sum = sums + point * sum_pitch;
      if (first == 0) clear(sum, sum_pitch);
      multiply<float>({targets, columns, count,                   //
                       grads + point * grad_pitch, 1, grad_row,   //
                       patches + point * patch_pitch, patch_row,  //
                       sum, patch_row, sum, patch_row});
    });
  }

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
