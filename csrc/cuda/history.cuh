#pragma once

#include "common/states.h"
#include "cuda/launch.cuh"

namespace deblurkit::gpu {

// The states of `size` elements: all of them in `history`, or where that is empty, two in scratch memory.
template <class S>
States<S> states_in(const Context& context, const View& history, int64_t size, double slope) {
  S* data = history.data ? static_cast<S*>(history.data) : scratch<S>(context, 2 * size);
  return {data, size, history.data != nullptr, static_cast<S>(slope)};
}

}  // namespace deblurkit::gpu
