"""The `Conv` layer (3×3, C to C channels, bias and LeakyReLU) against torch's convolution."""

from comparison import Case, Comparison, Peers, Shape, compiled
from torch import Tensor
from torch.nn import functional

from deblurkit.layers import Conv

SHAPES: list[Shape] = [(1, 32, 560, 840), (2, 256, 32, 32)]
SWEEP: list[Shape] = [(1, 3, 255, 257), (3, 19, 13, 15), (1, 128, 16, 16), (1, 128, 23, 23), (8, 32, 64, 64)]


def compare(comparison: Comparison, case: Case) -> None:
    channels = case.shape[1]
    layer = Conv(channels, channels)
    del layer.weight, layer.bias  # plain tensors take their place
    inputs = [case.random(*case.shape), case.random(channels, channels, 3, 3) / channels**0.5, case.random(channels)]

    def ours(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        vars(layer).update(weight=weight, bias=bias)
        return layer(x)

    def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return functional.leaky_relu_(functional.conv2d(x, weight, bias, padding=1), layer.slope)

    peers: Peers = {"eager": eager, "torch.compile": compiled(eager)}
    comparison.run("Conv", case, ours, inputs, peers, {})
    comparison.run("Conv + backward", case, ours, inputs, peers, {}, backward=True)


def main() -> None:
    comparison = Comparison(__doc__, {"cpu": SHAPES, "cuda": SHAPES}, SWEEP)
    for case in comparison.cases():
        compare(comparison, case)


if __name__ == "__main__":
    main()
