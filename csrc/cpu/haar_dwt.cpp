#include "cpu/haar_rgb.h"
#include "cpu/haar_row.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/threads.h"

namespace deblurkit::DEBLURKIT_ISA {
namespace {

template <class T>
void transform_row(HaarShape shape, const T* top, T* bands, bool has_bottom, bool adjoint) {
  const T* bottom = has_bottom ? top + shape.full.line() : top;
  if (has_bottom) {
    const int64_t done = rgb::take_vectors<T>(shape, [&](int64_t from, int64_t to) DEBLURKIT_LAMBDA {
      rgb::transform(top + from, bottom + from, bands + to);
    });
    top += 6 * done, bottom += 6 * done, bands += 12 * done;
  }
  for_each_block_vector<T>(shape, [&](int64_t from, int64_t to, auto blocks) DEBLURKIT_LAMBDA {
    if (shape.pixel == 1) {
      prefetch_next_rows(top, 2 * shape.full.line(), 2 * from, 4);
      for (int band = 0; band < 4; ++band) prefetch_stream(bands + to + band * shape.band);
    }
    Vector<T> a, b, c, d;
    blocks.read(top + from, a, b);
    blocks.read(bottom + from, c, d);
    haar_extend(a, b, c, d, blocks.has_right, has_bottom, adjoint);
    haar_butterfly<Accumulator<T>>(a, b, c, d);
    store(bands + to, a, blocks.part);
    store(bands + to + shape.band, b, blocks.part);
    store(bands + to + 2 * shape.band, c, blocks.part);
    store(bands + to + 3 * shape.band, d, blocks.part);
  });
}

}  // namespace

void haar_dwt(View image, View bands, bool adjoint, bool channels_last) {
  const HaarShape shape = HaarShape::of(image, channels_last);
  prefer_huge_pages(bands);
  with_type(image.dtype, [&](auto element) {
    using T = decltype(element);
    parallel_for(shape.rows(), 2 * shape.full.line(), [&](int64_t index) {
      const HaarShape::Row row = shape.row(index);
      transform_row(shape, static_cast<const T*>(image.data) + row.top, static_cast<T*>(bands.data) + row.bands,
                    row.has_bottom, adjoint);
    });
  });
}

}  // namespace deblurkit::DEBLURKIT_ISA
