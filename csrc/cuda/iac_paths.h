// iac's kernels for k = 3. Each returns false, having done nothing, for arguments that it does not take.
#pragma once

#include "cuda/kernels.h"

namespace deblurkit::gpu {

// For contiguous filters: band.cuh.
bool band_forward(const Context&, const View& x, const View& filters, const View& out, const View& history,
                  double slope);
bool band_backward(const Context&, const View& grad, const View& filters, const View& history, const View& grad_x,
                   const View& grad_filters, double slope);

// For channels-last filters: walk.cuh.
bool walk_forward(const Context&, const View& x, const View& filters, const View& out, const View& history,
                  double slope);
bool walk_backward(const Context&, const View& grad, const View& filters, const View& history, const View& grad_x,
                   const View& grad_filters, double slope);

}  // namespace deblurkit::gpu
