"""A 3×3 convolution by Winograd's algorithm: the layers' shortcut for channels-last float32 on the CPU."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.profiler import record_function

from deblurkit.ops.choice import kernels_for, kernels_on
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
        and kernels_on(x.device).detail != "baseline"  # which may have no vectors at all
    )


def _profiled(name: str) -> AbstractContextManager[object]:
    return record_function(name) if torch.autograd._profiler_enabled() else nullcontext()


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    negative_slope: float = 1.0,
    residual: Tensor | None = None,
    adjoint: bool = False,
) -> Tensor:
    """`leaky_relu(conv2d(x, weight, bias, padding=1)) + residual`, without a gradient. `adjoint` transposes it."""
    shape = (len(x), weight.shape[adjoint], *x.shape[2:])
    out = torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=torch.channels_last)
    bias = None if bias is None else bias.contiguous()
    residual = None if residual is None else _channels_last(residual)
    with _profiled("deblurkit::convolve"):
        kernels_for(x).convolve(_channels_last(x), _channels_last(weight), bias, residual, out, negative_slope, adjoint)
    return out


def weight_gradient(x: Tensor, weight: Tensor, grad: Tensor) -> Tensor:
    out = torch.empty_like(weight, memory_format=torch.channels_last)
    with _profiled("deblurkit::convolve_weight_gradient"):
        kernels_for(x).convolve_weight_gradient(_channels_last(x), _channels_last(grad), out)
    return out


class Convolve(torch.autograd.Function):
    """`conv2d(x, weight, padding=1)`, for arguments that `can_convolve`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return convolve(x, weight)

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
            convolve(grad, weight, adjoint=True) if for_x else None,
            weight_gradient(x, weight, grad) if for_weight else None,
        )
