"""A graph convolution whose nodes are channels."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deblurkit.layers.graph import Product, small_world, sparse_product
from deblurkit.ops import uses_native
from deblurkit.ops.choice import is_traced
from deblurkit.ops.precision import autocast_dtype
from deblurkit.ops.registration import recomputed_gradients

SLOPE = 0.2
# Lifted, a photo is many times the size of a CPU's cache.
CACHED_VALUES = 1_000_000
RECOMPUTED_PIECES = 2  # on a GPU, where each piece costs its launches


def _activate(nodes: Tensor) -> Tensor:
    return F.leaky_relu(nodes, SLOPE, inplace=True)


def _mix(
    pixels: Tensor, twice: Tensor, lift: Tensor, theta: Tensor, drop: Tensor, sparse: Product | None = None
) -> Tensor:
    """The graph layers on (pixels, channels), rearranged to touch as few lifted values as possible.

    The graph acts on channels and the weights on features, so they commute. Holding each state as the next layer will
    see it leaves a block one product with the graph, applied `twice`. `sparse` is a quicker `twice.T.mm`.
    """
    # The state is lift.T @ nodes. The first block's activation depends only on each node's sign, so it adds two rows.
    nodes = (pixels @ twice)[None]
    for first, second in theta[:1]:
        lift = torch.cat([lift, _activate(torch.cat([lift, -lift]) @ first) @ second])
        nodes = torch.cat([nodes, torch.cat([nodes, -nodes]).relu_() @ twice])
    if len(theta) < 2:
        return pixels + ((lift @ drop).T @ nodes.flatten(1)).view(pixels.shape)

    # From here on a state is (channels·pixels, features).
    shape, along_graph = (pixels.shape[1], pixels.shape[0]), sparse or twice.T.mm

    def spread(values: Tensor) -> Tensor:
        return along_graph(values.unflatten(0, shape).flatten(1)).view(values.shape)

    nodes = nodes.mT.flatten(1).T @ lift
    for first, second in theta[1:-1]:
        nodes = torch.addmm(nodes, spread(_activate(nodes @ first)), second)
    first, second = theta[-1]
    return pixels + (nodes @ drop + spread(_activate(nodes @ first) @ (second @ drop))).view(shape).T


def _by_pieces(mix: Callable[..., Tensor], size: int, pixels: Tensor, *weights: Tensor) -> Tensor:
    return torch.cat([mix(piece, *weights) for piece in pixels.split(size)])


class _Recomputed(torch.autograd.Function):
    """`_by_pieces`, with a backward pass that makes each piece's lifted values anew.

    Torch's checkpoints would do, but the graphs that they leave between the pieces fragment the heap by hundreds of MB.
    """

    @staticmethod
    def forward(ctx: Any, mix: Callable[..., Tensor], size: int, pixels: Tensor, *weights: Tensor) -> Tensor:
        ctx.save_for_backward(pixels, *weights)
        ctx.mix, ctx.size, ctx.autocast = mix, size, autocast_dtype(pixels)
        return _by_pieces(mix, size, pixels, *(weight.detach() for weight in weights))  # autocast caches leaves

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        pixels, *weights = ctx.saved_tensors
        mix = torch.autocast(pixels.device.type, ctx.autocast, enabled=ctx.autocast is not None)(ctx.mix)
        with torch.enable_grad():
            pieces = zip(pixels.split(ctx.size), grad.split(ctx.size), strict=True)
        shares = [recomputed_gradients(mix, [piece, *weights], part) for piece, part in pieces]
        for_pixels, *for_weights = zip(*shares, strict=True)
        sums = (None if parts[0] is None else reduce(torch.add, parts) for parts in for_weights)
        return None, None, None if for_pixels[0] is None else torch.cat(for_pixels), *sums


def _mix_in_pieces(pixels: Tensor, twice: Tensor, lift: Tensor, theta: Tensor, drop: Tensor) -> Tensor:
    weights, deep = (twice, lift, theta, drop), len(theta) > 1 and uses_native(pixels)
    mix = partial(_mix, sparse=sparse_product(twice.T) if deep else None)
    size = max(CACHED_VALUES // (pixels.shape[1] * lift.shape[1]), 1)
    if torch.is_grad_enabled() and deep:  # lifted values would be most of a training step's memory
        return _Recomputed.apply(mix, size if pixels.is_cpu else len(pixels) // RECOMPUTED_PIECES + 1, pixels, *weights)
    if torch.is_grad_enabled() or not pixels.is_cpu:
        return mix(pixels, *weights)
    return _by_pieces(mix, size, pixels, *weights)


class GCN(nn.Module):
    """Mix the channels of (B, channels, H, W) along a fixed small-world graph. Pixels do not interact.

    A new layer is the identity. The graph is a buffer, so it is saved with the weights.

    Args:
        channels: Nodes of the graph.
        features: Features that each node is lifted to.
        depth: Residual blocks of two graph layers.
    """

    adjacency: Tensor

    def __init__(self, channels: int, features: int = 32, depth: int = 5) -> None:
        super().__init__()
        self.register_buffer("adjacency", small_world(channels))
        self.lift = nn.Parameter(torch.randn(1, features) / features**0.5)
        self.theta = nn.Parameter(torch.randn(depth, 2, features, features) / features**0.5)
        self.drop = nn.Parameter(torch.zeros(features, 1))

    def forward(self, x: Tensor) -> Tensor:
        by_pixel = x.permute(0, 2, 3, 1)
        mix = _mix if is_traced() else _mix_in_pieces
        mixed = mix(by_pixel.flatten(0, 2), self.adjacency @ self.adjacency, self.lift, self.theta, self.drop)
        return mixed.reshape(by_pixel.shape).permute(0, 3, 1, 2)
