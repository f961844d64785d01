// Cutting channels-last float32 images into Winograd's tiles.
#pragma once

#include "cpu/winograd/transforms.h"

namespace deblurkit::DEBLURKIT_ISA::winograd {

constexpr int64_t kPixelsAhead = 2 * kTile;  // how far on to prefetch

// A tile's top left pixel.
struct Tile {
  int64_t top, left;
  int64_t pixel;  // counting through all images
};

struct Tiles {
  int64_t height, width, down, across, count;

  DEBLURKIT_INLINE static Tiles of(const View& images) {
    const int64_t down = divide_up(images.size[2], kTile), across = divide_up(images.size[3], kTile);
    return {images.size[2], images.size[3], down, across, images.size[0] * down * across};
  }

  DEBLURKIT_INLINE Tile operator[](int64_t index) const {
    const int64_t row = index / across, top = row % down * kTile, left = index % across * kTile;
    return {top, left, (row / down * height + top) * width + left};
  }
};

// Transforms the square centred on a tile, taking zeros outside the image. Each point's channels are written as whole
// vectors, `pitch` after the last point's.
template <class Transform>
void read_tile(const View& images, Tile tile, float* points, int64_t pitch) {
  constexpr int kSide = Transform::kFrom, kHalo = (kSide - kTile) / 2;
  const int64_t channels = images.size[1], height = images.size[2], width = images.size[3], line = width * channels;
  const int64_t top = tile.top - kHalo, left = tile.left - kHalo,
                corner = (tile.pixel - kHalo * (width + 1)) * channels;
  const float* data = static_cast<const float*>(images.data);
  const auto run = [&](int64_t channel, auto sample) DEBLURKIT_LAMBDA {
    float* to = points + channel;
    transform<Transform>(sample, [&](int, int, V value) DEBLURKIT_LAMBDA { store(to, value, Whole{}), to += pitch; });
  };
  if (top >= 0 && left >= 0 && top + kSide <= height && left + kSide <= width) {
    return for_each_vector<float>(channels, [&](int64_t channel, auto part) DEBLURKIT_LAMBDA {
      run(channel, [&](int y, int x) DEBLURKIT_LAMBDA {
        const float* from = data + corner + channel + y * line + x * channels;
        if (x >= kSide - kTile) prefetch(from + kPixelsAhead * channels);
        return load(from, part);
      });
    });
  }
  for (int64_t channel = 0; channel < channels; channel += kVector) {
    run(channel, [&](int y, int x) DEBLURKIT_LAMBDA {
      if (top + y < 0 || top + y >= height || left + x < 0 || left + x >= width) return V{};
      return load(data + (corner + channel + y * line + x * channels), up_to(channels - channel));
    });
  }
}

}  // namespace deblurkit::DEBLURKIT_ISA::winograd
