"""Compares kernels with the reference on tiny inputs, before they first serve a user."""

import itertools
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from deblurkit.ops import reference
from deblurkit.ops._haar import haar_dwt, haar_idwt
from deblurkit.ops._iac import iac
from deblurkit.ops._laplace import laplace
from deblurkit.ops._predict_iac import predict_iac
from deblurkit.ops.choice import backend, trying, uses_native
from deblurkit.ops.precision import DTYPES

Case = tuple[str, Callable[..., Tensor], list[Tensor]]

# Of the largest expected value: a few roundings in each dtype, and far below what a wrong index does.
_TOLERANCE = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 4e-3, torch.float64: 1e-10}


def _cases(dtype: torch.dtype, layout: torch.memory_format) -> Iterator[Case]:
    generator = torch.Generator().manual_seed(0)

    def sample(*shape: int) -> Tensor:
        # Quarters multiply and add exactly, so no rounding can flip LeakyReLU's sign and with it a gradient.
        values = torch.randint(-2, 3, shape, generator=generator).to(dtype) / 4
        return values.contiguous(memory_format=layout) if len(shape) == 4 else values

    # The first shape takes the kernels' wide loads and the second does not. In the third, blocks share a plane.
    for channels, height, width, depth, size in ((16, 9, 16, 72, 3), (3, 5, 27, 5, 5), (2, 27, 77, 3, 3)):
        x, rows = sample(1, channels, height, width), 2 * (2 * size + 1) * channels
        filters = sample(1, rows, height, width).unflatten(1, (2, -1, channels))
        head = [sample(1, depth, height, width), sample(rows, depth), sample(rows)]
        yield "iac", partial(iac, negative_slope=0.5), [x, filters]
        yield "predict_iac", partial(predict_iac, kernel_size=size, negative_slope=0.5), [x, *head]
        yield "haar_dwt", haar_dwt, [x]
        yield (
            "haar_idwt",
            partial(haar_idwt, size=(height, width)),
            [sample(1, 4 * channels, -(-height // 2), -(-width // 2))],
        )
        yield "laplace", laplace, [x]
        yield "bias_activate_", _activate_copy, [x, sample(channels), sample(*x.shape)]


@torch.no_grad()
def _activate_copy(x: Tensor, bias: Tensor, residual: Tensor) -> Tensor:
    if not uses_native(x):
        return reference.bias_activate(x, bias, 0.5, residual)
    # The public function would take the reference if the first call came from a compiler, and so check nothing.
    copy = x.clone()
    torch.ops.deblurkit.bias_activate_(copy, bias, residual, 0.5)
    return copy


def _results(function: Callable[..., Tensor], inputs: list[Tensor], device: torch.device) -> list[Tensor]:
    leaves = [value.to(device, copy=True).requires_grad_() for value in inputs]
    out = function(*leaves)
    gradients = torch.autograd.grad(out, leaves, out.detach().sign()) if out.requires_grad else ()
    return [value.detach().cpu().double() for value in (out, *gradients)]


def _compare(kernels: Any, device: torch.device) -> str | None:
    for dtype, layout in itertools.product(DTYPES, (torch.contiguous_format, torch.channels_last)):
        for name, function, inputs in _cases(dtype, layout):
            with backend("reference"):
                expected = _results(function, inputs, torch.device("cpu"))
            with trying(kernels):
                actual = _results(function, inputs, device)
            for got, wanted in zip(actual, expected, strict=True):
                if not (got - wanted).abs().max() <= _TOLERANCE[dtype] * wanted.abs().max():
                    return f"{name} disagrees with the reference in {dtype}"
    return None


def find_fault(kernels: Any, device: torch.device) -> str | None:
    """What is wrong with `kernels`, or None if every operator and gradient matches in every dtype and layout."""
    faults: list[str | None] = ["the check did not finish"]

    def run() -> None:
        try:
            faults[0] = _compare(kernels, device)
        except Exception as error:  # whatever a driver raises is a reason to fall back
            faults[0] = str(error).partition("\n")[0] or type(error).__name__

    # A new thread is free of the caller's autocast, inference mode, fake tensors and tracers.
    thread = threading.Thread(target=run, name="deblurkit-probe")
    thread.start()
    thread.join()
    return faults[0]
