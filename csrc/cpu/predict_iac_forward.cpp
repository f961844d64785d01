#include "cpu/filter_head.h"
#include "cpu/iac_chain.h"
#include "cpu/kernels.h"

namespace deblurkit::DEBLURKIT_ISA {
namespace {

template <class Head, class S = typename Head::Sum>
void forward(const Head& head, View x, View out, View history, double slope) {
  const Planes& planes = head.planes;
  const Scratch lines(head.schedule.workers, head.line_shape().forward_scratch() * sizeof(S));
  const Scratch turns(1, history.data ? 0 : 2 * planes.size() * sizeof(S));
  const States<S> states{static_cast<S*>(history.data ? history.data : turns.part(0)), planes.size(),
                         history.data != nullptr, S(slope)};
  const Chain<S> chain{planes, states, head.iterations, head.schedule.workers};

  const auto run_band = [&](int64_t n, const Share& share, const Band& band) {
    const int64_t worker = share.worker;
    const auto* guide = head.load_band(worker, band);
    for (int64_t group = share.first_group; group < share.end_group; ++group) {
      const S* filters = head.predict(worker, group, guide, band.pixels, head.taps);
      for (int64_t plane = 0; plane < head.group_planes; ++plane) {
        const int64_t at = chain.plane_offset(group * head.group_planes + plane, band.image);
        with_kernel_size(head.kernel_size, [&](auto size) {
          forward_rows<size.value, S, S>(head.line_shape(), head.band_taps(filters, plane), states.at(n) + at,
                                         states.slope_at(n), band.top, band.top + band.rows,
                                         static_cast<S*>(lines.part(worker)), states.at(n + 1) + at);
        });
      }
    }
  };

  const auto select = [&](int64_t n, int64_t group) { head.select(n, group); };
  const auto run = [&](int64_t n, const Share& share) {
    chain.for_each_image(share.begin, share.end, [&](int64_t image, int64_t first, int64_t last) {
      head.for_each_band(image, first, last, [&](const Band& band) { run_band(n, share, band); });
    });
  };
  chain.forward(x, out, [&] { head.schedule.for_each_iteration(false, select, run); });

  // The history has room for whole groups of lanes. No part of an operator's output is left undefined.
  if (const int64_t spare = history.data ? bytes_in(history) / sizeof(S) / (head.iterations + 1) - planes.size() : 0) {
    S* rest = states.at(head.iterations + 1);
    parallel_for(head.iterations + 1, spare, [&](int64_t n) { clear(rest + n * spare, spare); });
  }
}

}  // namespace

void predict_iac_forward(View x, View guide, View weight, View bias, View out, View history, int kernel_size,
                         double slope) {
  prefer_huge_pages(out);
  prefer_huge_pages(history);
  with_head(x, guide, weight, bias, kernel_size, [&](const auto& head) { forward(head, x, out, history, slope); });
}

}  // namespace deblurkit::DEBLURKIT_ISA
