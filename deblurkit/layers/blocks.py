"""The convolution and the residual block that WIG-Net is made of."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deblurkit.ops import bias_activate_, uses_native
from deblurkit.ops._convolve import Convolve, can_convolve, convolve
from deblurkit.ops.choice import is_traced
from deblurkit.ops.registration import needs_grad

SLOPE = 0.1


class _Finish(torch.autograd.Function):
    """`bias_activate_` with a gradient. That needs the activation's sign, which its result must still show."""

    @staticmethod
    def forward(ctx: Any, y: Tensor, bias: Tensor, slope: float, residual: Tensor | None) -> Tensor:
        ctx.mark_dirty(bias_activate_(y, bias, slope, residual))
        ctx.save_for_backward(None if slope == 1 else y)
        ctx.slope, ctx.bias_dtype = slope, bias.dtype
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        (result,) = ctx.saved_tensors
        grad_y = grad if result is None else torch.ops.aten.leaky_relu_backward(grad, result, ctx.slope, True)
        grad_bias = grad_y.sum((0, 2, 3)).to(ctx.bias_dtype) if ctx.needs_input_grad[1] else None
        return grad_y, grad_bias, None, grad if ctx.needs_input_grad[3] else None


class Conv(nn.Conv2d):
    """A 3×3 convolution, LeakyReLU and an optional addend. All that follows the product is one pass.

    Args:
        source: Input channels.
        target: Output channels.
        stride: 2 halves the size, rounding up.
        slope: LeakyReLU's negative slope; 1 means no activation.
    """

    def __init__(self, source: int, target: int, stride: int = 1, slope: float = SLOPE) -> None:
        super().__init__(source, target, 3, stride, padding=1)
        self.slope = slope

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if is_traced() or not uses_native(x):
            y = super().forward(x)
            if self.slope != 1:
                y = F.leaky_relu(y, self.slope, inplace=True)
            return y if residual is None else y + residual
        assert self.bias is not None
        weight = self.weight  # a parametrisation computes it on every read
        training = needs_grad(x, weight, self.bias, residual)
        if not (self.stride == self.padding == (1, 1) and can_convolve(x, weight, self.bias, residual)):
            y = F.conv2d(x, weight, None, self.stride, self.padding)
        elif training:
            y = Convolve.apply(x, weight)
        else:
            return convolve(x, weight, self.bias, self.slope, residual)
        finish = _Finish.apply if training else bias_activate_
        if residual is None or (
            (residual.dtype, residual.shape) == (y.dtype, y.shape) and (self.slope == 1 or not training)
        ):
            return finish(y, self.bias, self.slope, residual)
        return finish(y, self.bias, self.slope, None) + residual


class ResBlock(nn.Module):
    """x + conv(LeakyReLU(conv(x))), at a constant `width`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Conv(width, width)
        self.second = Conv(width, width, slope=1)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x), x)


def res_blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(ResBlock(width) for _ in range(count)))
