"""Feature-adaptive denormalisation."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deblurkit.layers.blocks import Conv


class FAD(nn.Module):
    """BatchNorm(x)·(1 + s) + μ, where s and μ come from region probabilities (B, regions, h, w) of any size.

    Args:
        channels: Channels of `x` and of the result.
        regions: Channels of the probabilities.
        hidden: Width of the shared convolution.
    """

    def __init__(self, channels: int, regions: int = 4, hidden: int = 128) -> None:
        super().__init__()
        self.norm: nn.Module = nn.BatchNorm2d(channels, affine=False)
        self.shared = Conv(regions, hidden, slope=0)
        self.scale = Conv(hidden, channels, slope=1)
        self.shift = Conv(hidden, channels, slope=1)
        for conv, start in ((self.scale, 1), (self.shift, 0)):  # the "1 +" lives in the scale's bias
            assert conv.bias is not None
            nn.init.zeros_(conv.weight)
            nn.init.constant_(conv.bias, start)

    def forward(self, x: Tensor, regions: Tensor) -> Tensor:
        hidden = self.shared(F.interpolate(regions, x.shape[-2:], mode="nearest"))
        return torch.addcmul(self.shift(hidden), self.norm(x), self.scale(hidden))

    @torch.no_grad()
    def fold(self) -> None:
        """Move the running statistics into the two convolutions, for inference."""
        if not isinstance(self.norm, nn.BatchNorm2d):
            return
        mean, variance = self.norm.running_mean, self.norm.running_var
        assert mean is not None and variance is not None
        for scale, shift in zip(self.scale.parameters(), self.shift.parameters(), strict=True):
            shape = (-1, *[1] * (scale.ndim - 1))
            scale.mul_((variance + self.norm.eps).rsqrt().view(shape))
            shift.sub_(mean.view(shape) * scale)
        self.norm = nn.Identity()
