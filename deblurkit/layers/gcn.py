"""A graph convolution whose nodes are channels."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from deblurkit.ops import uses_native
from deblurkit.ops.choice import is_traced

DEGREE = 4
SLOPE = 0.2
# Lifted, a photo is many times the size of a CPU's cache. A power of two would make a piece's rows collide in it.
CACHED_VALUES = 2_000_000
RECOMPUTED_PIECES = 2  # on a GPU, where each piece costs its launches


def small_world(nodes: int) -> Tensor:
    """The normalised adjacency D^-½ (A + I) D^-½ of a fully rewired Watts-Strogatz graph."""
    import networkx

    graph = networkx.watts_strogatz_graph(nodes, min(DEGREE, nodes), 1.0, seed=0)
    links = torch.tensor(networkx.to_numpy_array(graph), dtype=torch.float32) + torch.eye(nodes)
    scale = links.sum(1).rsqrt()
    return scale[:, None] * links * scale


def _mix(pixels: Tensor, twice: Tensor, lift: Tensor, theta: Tensor, drop: Tensor) -> Tensor:
    """The graph layers on (pixels, channels), rearranged to touch as few lifted values as possible.

    The graph acts on channels and the weights on features, so they commute. Holding each state as the next layer will
    see it leaves a block one product with the graph, applied `twice`. States are (features, pixels·channels).
    """

    def spread(nodes: Tensor) -> Tensor:
        return (nodes.unflatten(1, pixels.shape) @ twice).flatten(1)

    def activate(nodes: Tensor) -> Tensor:
        return F.leaky_relu(nodes, SLOPE, inplace=True)

    # The state is lift.T @ nodes. The first block's activation depends only on each node's sign, so it adds two rows.
    nodes = spread(pixels.flatten()[None])
    for first, second in theta[:1]:
        lift = torch.cat([lift, activate(torch.cat([lift, -lift]) @ first) @ second])
        nodes = torch.cat([nodes, spread(torch.cat([nodes, -nodes]).relu_())])
    if len(theta) < 2:
        return pixels + ((lift @ drop).T @ nodes).view(pixels.shape)

    nodes = lift.T @ nodes
    for first, second in theta[1:-1]:
        nodes = spread(second.T @ activate(first.T @ nodes)).add_(nodes)
    first, second = theta[-1]
    return pixels + (drop.T @ nodes + spread((second @ drop).T @ activate(first.T @ nodes))).view(pixels.shape)


def _mix_in_pieces(pixels: Tensor, twice: Tensor, lift: Tensor, theta: Tensor, drop: Tensor) -> Tensor:
    """Lifted values would be most of a training step's memory, so the backward pass makes each piece's anew."""
    recompute = len(theta) > 1 and torch.is_grad_enabled() and uses_native(pixels)
    if pixels.is_cpu and (recompute or not torch.is_grad_enabled()):
        pieces = pixels.split(max(CACHED_VALUES // (pixels.shape[1] * lift.shape[1]), 1))
    else:
        pieces = pixels.chunk(RECOMPUTED_PIECES if recompute else 1)
    mix = partial(checkpoint, _mix, use_reentrant=False, preserve_rng_state=False) if recompute else _mix
    return torch.cat([mix(piece, twice, lift, theta, drop) for piece in pieces])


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
