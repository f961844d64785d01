"""Sizes built into the native kernels, and the valid arguments that they therefore leave to the reference."""

from torch import Tensor

# Channels that predict_iac's kernels take side by side: kGroupLanes in csrc/common/planes.h.
GROUP_LANES = 16

# A tile in csrc/cuda/iac_tile.cuh holds a halo of k // 2 pixels on each side.
_LARGEST_CUDA_KERNEL = 13


def kernel_size_limit(x: Tensor, kernel_size: int) -> str | None:
    if x.is_cuda and kernel_size > _LARGEST_CUDA_KERNEL:
        return f"the CUDA kernels take up to {_LARGEST_CUDA_KERNEL} taps a pass, got {kernel_size}."
    return None
