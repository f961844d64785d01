"""The states between IAC iterations, which a forward kernel records for its backward kernel.

They are 1/(2k+1) as many numbers as the filter map, and save the backward pass a second run down the chain. Their
order in memory is the kernels' own business.
"""

from typing import Any

from torch import Tensor

from deblurkit.errors import DeblurkitError
from deblurkit.ops.choice import is_traced
from deblurkit.ops.layout import empty_in_layout_of
from deblurkit.ops.precision import accumulator
from deblurkit.ops.registration import NativeOperator, is_direct, needs_grad


def _shape(x: Tensor, states: int, lanes: int) -> tuple[int, ...]:
    batch, channels, height, width = x.shape
    return states, (channels + lanes - 1) // lanes, batch, height, width, lanes


def empty_history(x: Tensor, iterations: int, lanes: int, record: bool) -> Tensor:
    """Room for the input and each iteration's result, with `lanes` channels side by side; no room unless `record`."""
    return x.new_empty(*_shape(x, iterations + 1 if record else 0, lanes), dtype=accumulator(x.dtype))


def run_chain(operator: NativeOperator, tensors: tuple[Tensor, ...], *settings: object) -> Tensor:
    """An operator's result. Plain inference goes without even an empty history, which is a tenth of a small call."""
    x, record = tensors[0], needs_grad(*tensors)
    if record or is_traced() or not (is_direct(tensors) and x.numel()):
        return operator(*tensors, *settings, record)[0]
    out = empty_in_layout_of(x)
    operator.fill((out, None), *tensors, *settings, record)
    return out


def check_history(operator: str, history: Tensor, x: Tensor, iterations: int, lanes: int) -> None:
    expected = (_shape(x, iterations + 1, lanes), accumulator(x.dtype), x.device)
    got = (tuple(history.shape), history.dtype, history.device)
    if got != expected:
        raise DeblurkitError(f"{operator}: history must be the forward pass's, {expected}, got {got}.")


def save_with_history(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    """Saves an operator's tensors, then its history; and its other arguments, bar the last (`record`), as settings."""
    tensors = [value for value in inputs if isinstance(value, Tensor)]
    ctx.save_for_backward(*tensors, output[1])
    ctx.settings = inputs[len(tensors) : -1]
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # or autograd would fill a gradient for the history with zeros
