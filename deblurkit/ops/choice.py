"""Chooses between native kernels and the reference. One predicate both makes the choice and explains a refusal."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd import forward_ad

from deblurkit.errors import DeblurkitError
from deblurkit.ops import cpu, cuda
from deblurkit.ops.kernels import Available, KernelsUnavailableError, Unavailable


class _Forced(threading.local):
    def __init__(self) -> None:
        self.backend: str | None = None
        self.kernels: Available | None = None


_forced = _Forced()
_loaded: dict[torch.device, Available | Unavailable] = {}
_loading = threading.Lock()

_EXPORTING = "ONNX has no native kernels"


@contextmanager
def backend(name: Literal["native", "reference"]) -> Iterator[None]:
    """Forces one implementation of the operators, in this thread, for the length of a `with` block.

    A backward pass uses the implementation that its forward pass used.

    Args:
        name: "reference" runs plain PyTorch. With "native", an operator that cannot run natively raises
            `KernelsUnavailableError`, with the reason, instead of falling back.
    """
    if name not in ("native", "reference"):
        raise DeblurkitError(f'backend: name must be "native" or "reference", got {name!r}.')
    previous = _forced.backend
    _forced.backend = name
    try:
        yield
    finally:
        _forced.backend = previous


@contextmanager
def trying(kernels: Any) -> Iterator[None]:
    """Sends this thread's operators, forward and backward, to `kernels`: how kernels are checked before they serve."""
    previous = _forced.kernels
    _forced.kernels = Available(kernels, "on trial")
    try:
        with backend("native"), torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        _forced.kernels = previous


def _load(device: torch.device) -> Available | Unavailable:
    if device.type == "cpu":
        return cpu.load()
    if device.type != "cuda":
        return Unavailable(f"there are no kernels for {device.type} devices")
    from deblurkit.ops.probe import find_fault  # the probe calls the operators, which import this module

    return cuda.load(device, find_fault)


def kernels_on(device: torch.device) -> Available | Unavailable:
    """A device's kernels, loaded and checked on first use."""
    if found := _forced.kernels or _loaded.get(device):
        return found
    if device.type == "cuda" and torch.cuda.is_available() and torch.cuda.is_current_stream_capturing():
        # The probe reads results back, which would abort the capture. The verdict waits for a later call.
        return Unavailable("the kernels cannot be checked during CUDA graph capture", "Run once before capturing.")
    with _loading:
        if device not in _loaded:
            found = _loaded[device] = _load(device)
            if isinstance(found, Unavailable) and found.surprising:
                warnings.warn(f"deblurkit: {found.detail}", RuntimeWarning, stacklevel=2)
        return _loaded[device]


def _refusal(operator: str, device: torch.device, reason: str) -> KernelsUnavailableError:
    return KernelsUnavailableError(f"{operator}: no native kernel can run on {device}: {reason}")


def _explain(found: Unavailable) -> str:
    return f"{found.reason}. {found.remedy}".rstrip()


def kernels_for(x: Tensor) -> Any:
    """The kernels behind a registered operator, which an exported program may call on any machine."""
    found = kernels_on(x.device)
    if isinstance(found, Unavailable):
        raise _refusal("deblurkit", x.device, _explain(found))
    return found.kernels


def is_traced() -> bool:
    """Whether a compiler, an exporter or the JIT is recording this call as a graph."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def _obstacle(device: torch.device) -> str | None:
    if is_traced():
        # torch.onnx is slow to import, and cannot be exporting if it has not been imported.
        onnx = sys.modules.get("torch.onnx")
        if onnx and onnx.is_in_onnx_export():
            return _EXPORTING
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return "torch.func transforms and forward-mode derivatives need the reference."
    found = kernels_on(device)
    return _explain(found) if isinstance(found, Unavailable) else None


# What torch.compiler.assume_constant_result does, without its second-long import of the compiler.
_obstacle._dynamo_marked_constant = True  # type: ignore[attr-defined]


def uses_native(tensor: Tensor) -> bool:
    """Whether native kernels would serve `tensor` now: not under `backend("reference")` or during ONNX export."""
    return _forced.backend != "reference" and _obstacle(tensor.device) is None


def choose_native(operator: str, x: Tensor, limit: str | None = None) -> bool:
    """`uses_native`, but raises if "native" is forced in vain. `limit` is the operator's own reason to decline."""
    if _forced.backend == "reference":
        return False
    obstacle = _obstacle(x.device) or limit
    if obstacle is not None and obstacle != _EXPORTING and _forced.backend == "native":
        raise _refusal(operator, x.device, obstacle)
    return obstacle is None
