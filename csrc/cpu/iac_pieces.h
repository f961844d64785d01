// How `iac` divides its work so that stored filters are read in the order of their addresses.
//
// With contiguous filters a piece is a few planes, which go through all iterations while their states are in the cache.
// With channels-last filters the channels of a pixel are adjacent, so the whole tensor is one piece.
#pragma once

#include "cpu/iac_chain.h"

namespace deblurkit::DEBLURKIT_ISA {

struct Piece {
  int64_t slot;            // of the scratch memory
  int64_t image, channel;  // where the piece starts
  int64_t index;
};

struct Pieces {
  bool channels_last;
  Planes whole, planes;  // the tensor, and one piece; a contiguous piece's channels count as its images
  int64_t count;
  int64_t outer, inner;  // workers over the pieces, and within one; at least one of the two is 1

  // Neighbouring channels' filters are adjacent, so small planes taken together make streams long enough to prefetch.
  static int64_t planes_together(const Planes& whole) {
    constexpr int64_t kPiecePixels = 16384;
    int64_t together = lesser(divide_up(kPiecePixels, whole.height * whole.width), whole.groups);
    while (whole.groups % together != 0) --together;
    return together;
  }

  static Pieces of(const View& x, const View& filters, bool channels_last) {
    const Planes whole = Planes::dense(x, channels_last);
    const Planes planes = channels_last ? whole : Planes{1, planes_together(whole), whole.height, whole.width, 1};
    const int64_t count = whole.size() / planes.size(), taps = filters.size[2];
    const int64_t outer = count_workers(count, planes.size() * taps * filters.size[1]);
    const int64_t inner = count_workers(planes.rows(), planes.line() * taps);
    return {channels_last, whole, planes, count, outer >= inner ? outer : 1, outer >= inner ? 1 : inner};
  }

  int64_t workers() const { return outer * inner; }

  // One channel's filters count as contiguous, but may still lie a pixel at a time.
  bool by_pixel(const View& filters) const { return channels_last || (filters.stride[5] != 1 && planes.width > 1); }

  LineShape line_shape(const View& filters) const {
    return {planes.height, planes.width, planes.lanes, by_pixel(filters), static_cast<int>(filters.size[2] / 2)};
  }

  View of_map(const View& map, const Piece& piece) const {
    return channels_last ? map : channels_as_images(map, piece.image, piece.channel, planes.batch);
  }

  // A piece's states are adjacent in the history, so that no two workers fault on the same page.
  template <class S>
  States<S> recorded(const View& history, const Piece& piece, S slope) const {
    return {static_cast<S*>(history.data) + piece.index * history.size[0] * planes.size(), planes.size(), true, slope};
  }

  template <class Body>
  void for_each(Body body) const {
    parallel_shares(count, outer, [&](int64_t slot, int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t plane = index * planes.batch;
        body(Piece{slot, plane / whole.groups, plane % whole.groups, index});
      }
    });
  }

  // The filters of one of a piece's images, for iteration n.
  template <class T>
  Taps<T> taps(const View& filters, const Piece& piece, int64_t image, int64_t n) const {
    if (!filters.data) return {};
    const int64_t* stride = filters.stride;
    const int64_t start =
        channels_last ? image * stride[0] : piece.image * stride[0] + (piece.channel + image) * stride[3];
    // The hardware's prefetcher starts afresh on every page, and channels-last pixels are pages apart.
    // The best distances were measured on Zen 5 (AVX-512) and Zen 3 (AVX2).
    constexpr int64_t kPixelsAhead = DEBLURKIT_VECTOR_BYTES == 64 ? 8 : 2, kElementsAhead = 1024 / sizeof(T);
    return {static_cast<T*>(filters.data) + start + n * stride[1], stride[2], stride[5], stride[4],
            by_pixel(filters) ? kPixelsAhead * stride[5] : kElementsAhead};
  }
};

}  // namespace deblurkit::DEBLURKIT_ISA
