"""Makes a native kernel a torch operator, which autograd, torch.compile and torch.export all understand."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Any

import torch
from torch import Tensor
from torch.overrides import has_torch_function

from deblurkit.ops.choice import is_traced

_LIBRARY = torch.library.Library("deblurkit", "DEF")

# All but an ordinary tensor's dispatch keys. Lazily negated, batched, fake and other wrapped tensors have some.
_OTHER_KEYS = ~reduce(
    or_,
    (
        torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, name)).raw_repr()
        for name in ("CPU", "CUDA", "ADInplaceOrView", "AutogradCPU", "AutogradCUDA", "AutocastCPU", "AutocastCUDA")
    ),
)


def needs_grad(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:  # a generator would cost twice as much
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def is_plain(tensors: Sequence[Tensor | None]) -> bool:
    """Whether no mode, subclass or wrapper would have a say in an operator's call."""
    if torch._C._len_torch_dispatch_stack() or has_torch_function(tensors):
        return False
    for tensor in tensors:
        if tensor is not None and torch._C._dispatch_keys(tensor).raw_repr() & _OTHER_KEYS:
            return False
    return True


def is_direct(tensors: Sequence[Tensor | None]) -> bool:
    """Whether torch's dispatcher, which is half the cost of a small call, would only find the kernel."""
    return is_plain(tensors) and not torch.autograd._profiler_enabled()


class NativeOperator:
    """`torch.ops.deblurkit.<name>`, made of three functions of the schema's arguments.

    `check` guards the registered operator, which a graph may call with anything. Whoever calls this object has checked
    already. `allocate` returns empty outputs, so it serves as the shape function too. `fill(outputs, *arguments)` runs
    the kernel, and is skipped when the first argument is empty. A schema lists its tensors first.
    """

    def __init__(
        self, schema: str, check: Callable[..., None], allocate: Callable[..., Any], fill: Callable[..., None]
    ) -> None:
        def run(*arguments: Any) -> Any:
            outputs = allocate(*arguments)
            if arguments[0].numel():
                fill(outputs, *arguments)
            return outputs

        def checked(function: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: Any) -> Any:
                check(*arguments)
                return function(*arguments)

            return call

        self._name = _LIBRARY.define(schema)
        _LIBRARY.impl(self._name, checked(run), "CPU")
        _LIBRARY.impl(self._name, checked(run), "CUDA")
        torch.library.register_fake(f"deblurkit::{self._name}", checked(allocate), lib=_LIBRARY)
        self._overload = getattr(torch.ops.deblurkit, self._name).default
        self._apply: Callable[..., Any] = self._overload
        self._run, self.fill = run, fill
        self._tensors = schema.partition("->")[0].count("Tensor")

    def differentiate(self, save: Callable[..., None], backward: Callable[..., Any]) -> None:
        """Gives the operator a derivative: as an autograd.Function in eager mode, and to traced graphs."""

        def forward(ctx: Any, *arguments: Any) -> Any:
            output = self._call(arguments)
            save(ctx, arguments, output)
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(self._name.title().replace("_", ""), (torch.autograd.Function,), methods)
        self._apply = function.apply
        torch.library.register_autograd(self._overload, backward, setup_context=save, lib=_LIBRARY)

    def _call(self, arguments: Sequence[Any]) -> Any:
        return (self._run if is_direct(arguments[: self._tensors]) else self._overload)(*arguments)

    def __call__(self, *arguments: Any) -> Any:
        if is_traced():
            return self._overload(*arguments)
        return self._apply(*arguments) if needs_grad(*arguments[: self._tensors]) else self._call(arguments)


def recomputed_gradients(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor
) -> list[Tensor | None]:
    """Autograd's gradients of `function`, in a backward pass. Unlike a kernel's, they can be differentiated again."""
    again = torch.is_grad_enabled()
    with torch.enable_grad():
        # Fresh aliases keep the gradients apart when one input is, or was computed from, another.
        aliases = [value.view_as(value) for value in inputs]
        output = function(*aliases)
    wanted = [alias for alias in aliases if alias.requires_grad]
    found = iter(torch.autograd.grad(output, wanted, grad, create_graph=again, allow_unused=True))
    return [next(found) if alias.requires_grad else None for alias in aliases]
