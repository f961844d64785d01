"""A 3×3 convolution by Winograd's algorithm: the layers' shortcut for channels-last float32 on the CPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.profiler import record_function

from deblurkit.ops.choice import kernels_for, kernels_on
from deblurkit.ops.kernels import Available
from deblurkit.ops.layout import is_channels_last
from deblurkit.ops.precision import autocast_dtype
from deblurkit.ops.registration import is_plain

# Below these, transforming the weight, or the image, costs more than the products save.
LEAST_PIXELS, LEAST_CHANNELS = 512, 8


def can_convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, addend: Tensor | None = None) -> bool:
    """Whether the kernels take these, and beat torch. The caller has checked that `uses_native(x)`, untraced."""
    if not (x.is_cpu and x.ndim == 4 and is_channels_last(x)) or autocast_dtype(x) is not None:
        return False
    batch, sources, height, width = x.shape
    targets = len(weight)
    shapes = (x.shape, (targets, sources, 3, 3), (targets,), (batch, targets, height, width))
    tensors = (x, weight, bias, addend)
    return (
        batch * height * width >= LEAST_PIXELS
        and max(sources, targets) >= LEAST_CHANNELS
        and sources * targets > 0
        and all(
            tensor is None or (tensor.shape == shape and tensor.is_cpu and tensor.dtype == torch.float32)
            for tensor, shape in zip(tensors, shapes, strict=True)
        )
        and is_plain(tensors)
        and isinstance(found := kernels_on(x.device), Available)
        and found.vectorised
    )


def _profiled(name: str) -> AbstractContextManager[object]:
    return record_function(name) if torch.autograd._profiler_enabled() else nullcontext()


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def _empty(*shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.float32, device="cpu", memory_format=torch.channels_last)


def _empty_for_training(batch: int, channels: int, height: int, width: int) -> Tensor:
    """As `_empty`, but from plain malloc, through NumPy.

    glibc cannot fit one of torch's aligned blocks into the hole left by another of the same size. A training step frees
    hundreds between those that it keeps, and such holes would be a third of its memory or more.
    """
    size = batch * channels * height * width
    block = np.empty(size + 64, np.float32)  # with room to align it, and for torch's blocks to fit its hole
    start = -block.ctypes.data % 64 // block.itemsize
    return torch.from_numpy(block[start : start + size].reshape(batch, height, width, channels).transpose(0, 3, 1, 2))


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    negative_slope: float = 1.0,
    residual: Tensor | None = None,
    adjoint: bool = False,
    allocate: Callable[..., Tensor] = _empty,
) -> Tensor:
    """`leaky_relu(conv2d(x, weight, bias, padding=1)) + residual`, without a gradient. `adjoint` transposes it."""
    out = allocate(len(x), weight.shape[adjoint], *x.shape[2:])
    bias = None if bias is None else bias.contiguous()
    residual = None if residual is None else _channels_last(residual)
    with _profiled("deblurkit::convolve"):
        kernels_for(x).convolve(_channels_last(x), _channels_last(weight), bias, residual, out, negative_slope, adjoint)
    return out


def _weight_gradient(x: Tensor, weight: Tensor, grad: Tensor) -> Tensor:
    out = torch.empty_like(weight, memory_format=torch.channels_last)
    with _profiled("deblurkit::convolve_weight_gradient"):
        kernels_for(x).convolve_weight_gradient(_channels_last(x), grad, out)
    return out


class Convolve(torch.autograd.Function):
    """`conv2d(x, weight, padding=1)`, for arguments that `can_convolve`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return convolve(x, weight, allocate=_empty_for_training)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, weight = ctx.saved_tensors
        for_x, for_weight = ctx.needs_input_grad
        # The kernels' gradients cannot be differentiated again, or batched.
        if torch.is_grad_enabled() or not can_convolve(x, weight, addend=grad):
            return torch.ops.aten.convolution_backward(
                grad, x, weight, None, (1, 1), (1, 1), (1, 1), False, (0, 0), 1, (for_x, for_weight, False)
            )[:2]
        grad = _channels_last(grad)
        return (
            convolve(grad, weight, adjoint=True, allocate=_empty_for_training) if for_x else None,
            _weight_gradient(x, weight, grad) if for_weight else None,
        )
