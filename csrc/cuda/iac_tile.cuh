// How the IAC kernels cut the planes into tiles.
//
// A tile is a run of consecutive pixels, which may cross rows and planes, by a few lanes. The horizontal pass needs its
// neighbours' vertical results, so a tile owns all but `radius` pixels at each end. Only one iteration runs between
// grid-wide barriers, so that halo does not grow with the number of iterations.
#pragma once

#include "common/planes.h"
#include "cuda/divisor.cuh"
#include "cuda/scalar.cuh"

namespace deblurkit::gpu {

struct Tile {
  int64_t start;     // the first pixel that exists, counted over all planes
  int plane, pixel;  // the same pixel, as a plane and a place in it
  int begin, end;    // the slots whose pixels exist
  int span, lane;    // the first lane
};

// One element of a tile. Where none exists it stands for the nearest that does, so that loads need no branch.
struct Site {
  int slot, tile_lane;
  int image, channel, y, x;
  int64_t offset;  // in a state
  bool owned;

  DEBLURKIT_DEVICE int64_t offset_in(const View& map) const { return gpu::offset_in(map, image, channel, y, x); }
};

struct Tiling {
  int height, width, lanes, channels, kernel_size;
  int slots, lane_shift;  // a tile is `slots` pixels by 2^lane_shift lanes
  int spans, chunks;      // runs of pixels that no tile crosses; tiles across the lanes
  int64_t span_pixels, line, state_size, tiles;
  Divisor by_plane, by_width, by_batch;

  // With `within_groups`, a tile's channels are the same for all its pixels.
  static Tiling of(const Planes& planes, int64_t channels, int kernel_size, int slots, int lane_shift,
                   bool within_groups) {
    const int64_t taps = planes.groups * planes.lanes * (2 * kernel_size + 1);
    if (greater(planes.height * planes.width, greater(planes.batch * planes.groups, taps)) > int64_t{1} << 30) {
      throw std::length_error("IAC on CUDA takes up to 2^30 planes of up to 2^30 pixels");
    }
    const int owned_slots = slots - (kernel_size - 1);
    if (owned_slots < 1) throw std::length_error("the kernel size is too large for IAC on CUDA");
    Tiling tiling{static_cast<int>(planes.height),
                  static_cast<int>(planes.width),
                  static_cast<int>(planes.lanes),
                  static_cast<int>(channels),
                  kernel_size,
                  slots,
                  lane_shift};
    tiling.spans = within_groups ? static_cast<int>(planes.groups) : 1;
    tiling.chunks = static_cast<int>(divide_up(planes.lanes, int64_t{1} << lane_shift));
    tiling.span_pixels = planes.lines() * planes.width / tiling.spans;
    tiling.line = planes.line();
    tiling.state_size = planes.size();
    tiling.tiles = divide_up(tiling.span_pixels, owned_slots) * tiling.spans * tiling.chunks;
    tiling.by_plane = Divisor::of(planes.height * planes.width);
    tiling.by_width = Divisor::of(planes.width);
    tiling.by_batch = Divisor::of(planes.batch);
    return tiling;
  }

  DEBLURKIT_DEVICE int sites() const { return slots << lane_shift; }

  // Tiles of the same pixels are consecutive, so blocks that run together read the same guide.
  DEBLURKIT_DEVICE Tile tile(int64_t index) const {
    const int radius = kernel_size / 2;
    const int64_t position = index / (spans * chunks), first = position * (slots - 2 * radius) - radius;
    const int column = static_cast<int>(index - position * (spans * chunks));
    Tile tile;
    tile.span = column / chunks;
    tile.lane = column % chunks << lane_shift;
    tile.begin = first < 0 ? static_cast<int>(-first) : 0;
    tile.end = static_cast<int>(lesser<int64_t>(span_pixels - first, slots));
    tile.start = tile.span * span_pixels + first + tile.begin;
    tile.plane = static_cast<int>(tile.start / by_plane.value);
    tile.pixel = static_cast<int>(tile.start - int64_t{tile.plane} * by_plane.value);
    return tile;
  }

  // This thread's item-th element.
  DEBLURKIT_DEVICE Site site(const Tile& tile, int item) const {
    const int element = item * kThreads + static_cast<int>(threadIdx.x), radius = kernel_size / 2;
    Site site;
    site.slot = element >> lane_shift;
    site.tile_lane = element - (site.slot << lane_shift);
    const int step = replicate(site.slot - tile.begin, tile.end - tile.begin);
    const int lane = lesser(tile.lane + site.tile_lane, lanes - 1);
    int pixel;
    const int plane = tile.plane + by_plane.divide(tile.pixel + step, pixel);
    site.y = by_width.divide(pixel, site.x);
    site.channel = by_batch.divide(plane, site.image) * lanes + lane;
    site.offset = (tile.start + step) * lanes + lane;
    site.owned =
        site.slot >= radius && site.slot < lesser(tile.end, slots - radius) && tile.lane + site.tile_lane < lanes;
    return site;
  }

  // Where the vertical tap that reaches `reach` rows down reads a state.
  DEBLURKIT_DEVICE int64_t below(const Site& site, int reach) const {
    return site.offset + (replicate(site.y + reach, height) - site.y) * line;
  }

  // The slot that the horizontal tap that reaches `reach` pixels right reads. It is meaningful for owned sites only.
  DEBLURKIT_DEVICE int beside(const Site& site, int reach) const {
    return replicate(site.slot + replicate(site.x + reach, width) - site.x, slots);
  }

  template <class Body>
  DEBLURKIT_DEVICE void for_each_tile(Body body) const {
    for (int64_t index = blockIdx.x; index < tiles; index += gridDim.x) body(tile(index));
  }

  template <class Body>
  DEBLURKIT_DEVICE void for_each_owned_site(Body body) const {
    for_each_tile([&](const Tile& current) {
#pragma unroll 1
      for (int item = 0; item * kThreads < sites(); ++item) {
        const Site found = site(current, item);
        if (found.owned) body(found);
      }
    });
  }
};

// Calls body(sites) for this thread's sites of a tile, Batch at a time: their loads can be in flight together, and the
// other sites hold no registers meanwhile. A tile with few lanes may leave some threads fewer sites.
template <class Filters, int Batch, class Body>
DEBLURKIT_DEVICE void for_each_batch(const Tiling& tiling, const Tile& tile, Body body) {
  static_assert(Filters::kItems % Batch == 0 && (Filters::kKernelSize || Batch == 1));
#pragma unroll 1
  for (int item = 0; item < Filters::kItems; item += Batch) {
    if (!Filters::kKernelSize && item * kThreads + static_cast<int>(threadIdx.x) >= tiling.sites()) break;
    Site sites[Batch];
#pragma unroll
    for (int i = 0; i < Batch; ++i) sites[i] = tiling.site(tile, item + i);
    body(sites);
  }
}

// Shared memory in which the threads of a tile pass each other a few values for each site.
template <class S>
struct Exchange {
  S* data;
  int value_stride, slot_stride;

  DEBLURKIT_DEVICE S& at(int value, int slot, int tile_lane) const {
    return data[value * value_stride + slot * slot_stride + tile_lane];
  }
};

// Calls body(T{}, std::integral_constant) with the element type, and with the kernel size where unrolling for it is
// worth the build time or else with 0.
template <class Body>
void with_type_and_kernel_size(Dtype dtype, int kernel_size, Body body) {
  with_type(dtype, [&](auto element) {
    if constexpr (sizeof(element) < 8) {
      if (kernel_size == 3) return body(element, std::integral_constant<int, 3>{});
    }
    body(element, std::integral_constant<int, 0>{});
  });
}

}  // namespace deblurkit::gpu
