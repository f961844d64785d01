"""The sizes and filters that both IAC benchmarks use."""

from comparison import Case, Shape
from torch import Tensor

ITERATIONS, TAPS, SLOPE = 17, 7, 0.1

SHAPES: dict[str, list[Shape]] = {
    "cpu": [(2, 64, 32, 32), (1, 64, 140, 210)],
    "cuda": [(8, 256, 32, 32), (1, 256, 140, 210)],
}
SWEEP: list[Shape] = [(1, 4, 4, 4), (1, 3, 67, 45), (3, 19, 9, 13), (1, 256, 8, 8), (1, 1, 151, 151)]


def identity_taps(case: Case) -> Tensor:
    """The (N·7·C,) filters that change nothing. Seventeen iterations neither vanish nor overflow near them."""
    taps = case.random(ITERATIONS, TAPS, case.shape[1]).zero_()
    taps[:, [1, 4]] = 1
    return taps.flatten()
