"""The two dense memory layouts: which one a tensor follows, and how to get a tensor in it."""

from collections.abc import Sequence

import torch
from torch import Tensor


def is_channels_last(x: Tensor) -> bool:
    """Whether the channels of a (B, C, H, W) tensor are adjacent in memory. Ambiguous shapes count as contiguous."""
    return not x.is_contiguous() and x.stride(1) == 1


def layout_of(x: Tensor) -> torch.memory_format:
    return torch.channels_last if is_channels_last(x) else torch.contiguous_format


def in_layout_of(x: Tensor, other: Tensor) -> Tensor:
    """`other` as a dense tensor in the layout that `x` follows; no copy if it is one already."""
    return other.contiguous(memory_format=layout_of(x))


def empty_in_layout_of(x: Tensor, shape: Sequence[int] | None = None) -> Tensor:
    """Of x's own shape, unless given another."""
    if shape is None:
        return torch.empty_like(x, memory_format=layout_of(x))
    return torch.empty(*shape, dtype=x.dtype, device=x.device, memory_format=layout_of(x))


def dense(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else in_layout_of(x, x)
