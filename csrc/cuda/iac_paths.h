// iac's kernels for k = 3. Each returns false, having done nothing, for arguments that it does not take.
#pragma once

#include "cuda/kernels.h"

namespace deblurkit::gpu {

inline int64_t elements_of(const View& x) { return x.size[0] * x.size[1] * x.size[2] * x.size[3]; }

// Whether to take a pixel's channels side by side. Plane by plane, a tiny tensor is spared the grid-wide barriers.
inline bool side_by_side(const View& x, bool channels_last) { return channels_last && elements_of(x) > 256; }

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
