// The chain of iterations, whatever the source of the filters. Workers share the rows of all images.
#pragma once

#include "common/states.h"
#include "cpu/iac_line.h"
#include "cpu/threads.h"
#include "cpu/transfer.h"

namespace deblurkit::DEBLURKIT_ISA {

template <class S>
struct Chain {
  Planes planes;
  States<S> states;
  int64_t iterations, workers;

  // Calls iterate(), which runs all iterations, between reading x and writing out.
  template <class Iterate>
  void forward(const View& x, const View& out, Iterate iterate) const {
    read_planes(x, planes, states.at(0), workers);
    iterate();
    write_planes<S>(states.at(iterations), planes, states.slope_at(iterations), out, workers);
  }

  // Likewise from the last iteration to the first, between reading grad and writing grad_x.
  template <class Iterate>
  void backward(const View& grad, const View& grad_x, const States<S>& gradients, Iterate iterate) const {
    read_planes(grad, planes, gradients.at(iterations), workers);
    iterate();
    write_planes<S>(gradients.at(0), planes, 1, grad_x, workers);
  }

  int64_t plane_offset(int64_t group, int64_t image) const {
    return (group * planes.batch + image) * planes.height * planes.line();
  }

  // Calls body(image, first, last) for the part of each image that lies in the rows [begin, end).
  template <class Body>
  DEBLURKIT_INLINE void for_each_image(int64_t begin, int64_t end, Body body) const {
    for (int64_t image = begin / planes.height; image * planes.height < end; ++image) {
      const int64_t top = image * planes.height;
      body(image, greater<int64_t>(begin - top, 0), lesser(end - top, planes.height));
    }
  }

  BackwardPlane<S> backward_plane(const States<S>& gradients, int64_t n, int64_t group, int64_t image, int64_t first,
                                  int64_t last) const {
    const int64_t at = plane_offset(group, image);
    return {states.at(n) + at,
            states.at(n + 1) + at,
            states.slope_at(n),
            states.slope,
            gradients.at(n + 1) + at,
            gradients.at(n) + at,
            first,
            last};
  }
};

}  // namespace deblurkit::DEBLURKIT_ISA
