// How `predict_iac` divides its work among threads: by rows, or on a small image by groups of channels.
#pragma once

#include <type_traits>

#include "common/planes.h"
#include "cpu/threads.h"

namespace deblurkit::DEBLURKIT_ISA {

// A worker's part of an iteration: the rows [begin, end), counting through all images, of some groups.
struct Share {
  int64_t worker, begin, end;
  int64_t first_group, end_group;
};

struct Schedule {
  int64_t rows, groups, iterations;
  int64_t group_cost;  // of what is done once for a group in each iteration
  bool by_group;       // whether the workers divide the groups among them, and not the rows
  int64_t workers;

  // For an `end` with nothing to do, which spares the workers a meeting.
  struct Nothing {
    void operator()(int64_t, int64_t) const {}
  };

  // Workers that divide the rows must fetch each other's weights and wait at every iteration, which tells on a small
  // image. Those that divide the groups need neither, but read the guide again for each.
  static Schedule of(const Planes& planes, int64_t groups, int64_t iterations, int64_t pixel_cost, int64_t group_cost) {
    constexpr int64_t kSharingInPixels = 48;
    const int64_t rows = planes.rows(), pixels = rows * planes.width;
    const int64_t row_workers = count_workers(rows, planes.width * groups * pixel_cost);
    const int64_t group_workers = count_workers(groups, pixels * pixel_cost * iterations);
    const int64_t each = divide_up(rows, row_workers) * planes.width;
    const bool by_group = divide_up(groups, group_workers) * (pixels + pixels / 8) < groups * (each + kSharingInPixels);
    return {rows, groups, iterations, group_cost, by_group, by_group ? group_workers : row_workers};
  }

  template <class Body>
  void for_each_group(Body body) const {
    parallel_for(groups, group_cost, body);
  }

  // Takes every group through the iterations: begin(n, group), then run(n, share) for all its rows, then end(n, group).
  template <class Begin, class Run, class End = Nothing>
  void for_each_iteration(bool backwards, Begin begin, Run run, End end = {}) const {
    const auto iteration = [&](int64_t step) { return backwards ? iterations - 1 - step : step; };
    if (by_group) {
      return parallel_shares(groups, workers, [&](int64_t worker, int64_t first, int64_t last) {
        for (int64_t group = first; group < last; ++group) {
          for (int64_t step = 0; step < iterations; ++step) {
            const int64_t n = iteration(step);
            begin(n, group), run(n, Share{worker, 0, rows, group, group + 1}), end(n, group);
          }
        }
      });
    }
    for (int64_t step = 0; step < iterations; ++step) {
      const int64_t n = iteration(step);
      for_each_group([&](int64_t group) { begin(n, group); });
      parallel_shares(rows, workers, [&](int64_t worker, int64_t first, int64_t last) {
        run(n, Share{worker, first, last, 0, groups});
      });
      if constexpr (!std::is_same_v<End, Nothing>) for_each_group([&](int64_t group) { end(n, group); });
    }
  }
};

}  // namespace deblurkit::DEBLURKIT_ISA
