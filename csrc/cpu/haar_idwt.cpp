#include "cpu/haar_rgb.h"
#include "cpu/haar_row.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/threads.h"

namespace deblurkit::DEBLURKIT_ISA {
namespace {

template <class T>
void invert_row(HaarShape shape, const T* bands, T* top, bool has_bottom, bool adjoint) {
  T* bottom = top + shape.full.line();
  if (has_bottom) {
    const int64_t done = rgb::take_vectors<T>(
        shape, [&](int64_t to, int64_t from) DEBLURKIT_LAMBDA { rgb::invert(bands + from, top + to, bottom + to); });
    top += 6 * done, bottom += 6 * done, bands += 12 * done;
  }
  for_each_block_vector<T>(shape, [&](int64_t to, int64_t from, auto blocks) DEBLURKIT_LAMBDA {
    Vector<T> a = load(bands + from, blocks.part);
    Vector<T> b = load(bands + from + shape.band, blocks.part);
    Vector<T> c = load(bands + from + 2 * shape.band, blocks.part);
    Vector<T> d = load(bands + from + 3 * shape.band, blocks.part);
    haar_butterfly<Accumulator<T>>(a, b, c, d);
    if (adjoint) haar_fold(a, b, c, d, blocks.has_right, has_bottom);
    blocks.write(top + to, a, b);
    if (has_bottom) blocks.write(bottom + to, c, d);
  });
}

}  // namespace

void haar_idwt(View bands, View image, bool adjoint, bool channels_last) {
  const HaarShape shape = HaarShape::of(image, channels_last);
  prefer_huge_pages(image);
  with_type(image.dtype, [&](auto element) {
    using T = decltype(element);
    parallel_for(shape.rows(), 2 * shape.full.line(), [&](int64_t index) {
      const HaarShape::Row row = shape.row(index);
      invert_row(shape, static_cast<const T*>(bands.data) + row.bands, static_cast<T*>(image.data) + row.top,
                 row.has_bottom, adjoint);
    });
  });
}

}  // namespace deblurkit::DEBLURKIT_ISA
