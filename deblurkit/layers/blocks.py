"""WIG-Net's residual block."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deblurkit.layers.conv import SLOPE, Conv
from deblurkit.ops import uses_native
from deblurkit.ops._convolve import can_convolve, convolve, weight_gradient
from deblurkit.ops.choice import is_traced
from deblurkit.ops.registration import recomputed_gradients


def _block(x: Tensor, first: Tensor, first_bias: Tensor, second: Tensor, second_bias: Tensor) -> Tensor:
    return x + F.conv2d(F.leaky_relu(F.conv2d(x, first, first_bias, padding=1), SLOPE), second, second_bias, padding=1)


class _Recomputed(torch.autograd.Function):
    """`_block` on the Winograd kernels. It keeps only its input, and makes the hidden features anew."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, first: Tensor, first_bias: Tensor, second: Tensor, second_bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, first, first_bias, second, second_bias)
        return convolve(convolve(x, first, first_bias, SLOPE), second, second_bias, residual=x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, first, first_bias, second, _ = inputs = ctx.saved_tensors
        # The kernels' gradients cannot be differentiated again, or batched.
        if torch.is_grad_enabled() or not all(can_convolve(x, weight, first_bias, grad) for weight in (first, second)):
            return tuple(recomputed_gradients(_block, inputs, grad))
        for_x, for_first, _, for_second, _ = ctx.needs_input_grad
        grad = grad.contiguous(memory_format=torch.channels_last)
        hidden, grad_hidden = convolve(x, first, first_bias, SLOPE), convolve(grad, second, adjoint=True)
        grad_second = weight_gradient(hidden, second, grad) if for_second else None
        torch.ops.aten.leaky_relu_backward(grad_hidden, hidden, SLOPE, True, grad_input=grad_hidden)
        del hidden
        return (
            convolve(grad_hidden, first, residual=grad, adjoint=True) if for_x else None,
            weight_gradient(x, first, grad_hidden) if for_first else None,
            grad_hidden.sum((0, 2, 3)),
            grad_second,
            grad.sum((0, 2, 3)),
        )


def _as_built(conv: nn.Module, slope: float) -> bool:
    """Whether nobody has replaced, parametrised, changed or hooked a block's convolution, so it need not be called."""
    hooked = conv._forward_pre_hooks or conv._forward_hooks or conv._backward_pre_hooks or conv._backward_hooks
    same = type(conv) is Conv and conv.slope == slope and conv.stride == conv.padding == (1, 1)
    return same and not (hooked or nn.modules.module._has_any_global_hook())


class ResBlock(nn.Module):
    """x + conv(LeakyReLU(conv(x))), at a constant `width`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Conv(width, width)
        self.second = Conv(width, width, slope=1)

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.first, self.second
        if (
            torch.is_grad_enabled()
            and not is_traced()
            and uses_native(x)
            and _as_built(first, SLOPE)
            and _as_built(second, 1)
            and all(can_convolve(x, conv.weight, conv.bias, x) for conv in (first, second))
        ):
            return _Recomputed.apply(x, first.weight, first.bias, second.weight, second.bias)
        return second(first(x), x)


def res_blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(ResBlock(width) for _ in range(count)))
