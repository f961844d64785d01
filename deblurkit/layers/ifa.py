"""Iterative filter adaptation: per-pixel filters, predicted from a guide and applied in a chain."""

import torch
from torch import Tensor, nn

from deblurkit.layers.blocks import SLOPE, res_blocks
from deblurkit.ops import predict_iac

# A long chain of unconstrained taps vanishes or overflows, so the head only nudges an identity filter.
HEAD_GAIN = 0.1


class IFA(nn.Module):
    """Filter `x` (B, channels, H, W) by taps predicted from `guide` (B, guide_channels, H, W).

    The filter map is never stored. A new layer's taps are the identity.

    Args:
        channels: Channels of `x` and of the result.
        guide_channels: Channels of `guide`.
        iterations: Separable filters in the chain.
        kernel_size: Taps in each direction; odd.
        depth: Residual blocks between the guide and the 1×1 head.
    """

    identity: Tensor

    def __init__(
        self, channels: int, guide_channels: int, iterations: int = 17, kernel_size: int = 3, depth: int = 4
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.predictor = res_blocks(guide_channels, depth)
        identity = torch.zeros(iterations, 2 * kernel_size + 1, channels)
        identity[:, kernel_size // 2 : 2 * kernel_size : kernel_size] = 1
        self.register_buffer("identity", identity.flatten(), persistent=False)
        self.weight = nn.Parameter(torch.zeros(identity.numel(), guide_channels))
        self.bias = nn.Parameter(torch.zeros(identity.numel()))

    def forward(self, x: Tensor, guide: Tensor) -> Tensor:
        # The gain goes on the guide, because a copy of the weight and of its gradient would be far larger.
        guide, bias = HEAD_GAIN * self.predictor(guide), self.identity + HEAD_GAIN * self.bias
        return predict_iac(x, guide, self.weight, bias, self.kernel_size, SLOPE)
