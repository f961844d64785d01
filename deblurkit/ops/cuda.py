"""Loads the CUDA kernels for one GPU, behind the same functions as the CPU kernels."""

from collections.abc import Callable
from functools import cached_property, partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from deblurkit.ops import hopper
from deblurkit.ops.kernels import Available, Unavailable, import_compiled

_REMEDY = (
    "Install a CUDA toolkit (nvcc) no newer than the driver, then reinstall deblurkit with DEBLURKIT_CUDA=ON and pip's "
    "--force-reinstall --no-deps --no-cache-dir."
)

_PACKET_BYTES = 16

# The backward pass of predict_iac holds about one part in this many of the filters' gradient.
_BATCHES = 5


def _aligned(dense: Tensor) -> Tensor:
    return dense if dense.data_ptr() % _PACKET_BYTES == 0 else dense.clone()


def _pixel_rows(guide: Tensor) -> Tensor:
    """A guide as a dense (B·H·W, G) matrix."""
    return guide.permute(0, 2, 3, 1).contiguous().flatten(0, 2)


def _in_packets(matrix: Tensor) -> Tensor:
    """A dense matrix with rows of whole, aligned packets, which is how the tiles load them. Added columns are zero."""
    padding = -matrix.shape[1] % (_PACKET_BYTES // matrix.element_size())
    return functional.pad(matrix, (0, padding)) if padding else _aligned(matrix)


def _multiply(left: Tensor, right: Tensor, out: Tensor) -> Tensor:
    """A product that is not rounded to its operands' type. Before sm_80, torch cannot widen one of bfloat16 itself."""
    if left.dtype != out.dtype and left.is_cuda and torch.cuda.get_device_capability(left.device) >= (8, 0):
        return torch.mm(left, right, out.dtype, out=out)
    return torch.mm(left.to(out.dtype), right.to(out.dtype), out=out)


class CudaKernels:
    """Launches on torch's current stream, with scratch memory from torch's allocator, so CUDA graphs can record it."""

    def __init__(self, module: ModuleType, device: torch.device) -> None:
        self._module = module
        self._device = device

    def __getattr__(self, name: str) -> Callable[..., Any]:
        launch = vars(self)[name] = partial(self._launch, getattr(self._module, name))
        return launch

    def _allocate(self, size: int) -> Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self._device)

    def _launch(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        index = self._device.index
        with torch.cuda.device(index):
            return kernel(index, torch._C._cuda_getCurrentRawStream(index), self._allocate, *arguments)

    @cached_property
    def _has_hopper(self) -> bool:
        return self.has_hopper_kernels()

    def predict_iac_forward(
        self,
        x: Tensor,
        guide: Tensor,
        weight: Tensor,
        bias: Tensor,
        out: Tensor,
        history: Tensor | None,
        kernel_size: int,
        slope: float,
    ) -> None:
        arguments = x, _in_packets(_pixel_rows(guide)), _in_packets(weight), _aligned(bias), out, history
        if self._has_hopper and hopper.accepts(x, weight, kernel_size):
            self.hopper_forward(*arguments, slope)
        else:
            self._launch(self._module.predict_iac_forward, *arguments, kernel_size, slope)

    def predict_iac_backward(
        self,
        grad: Tensor,
        guide: Tensor,
        weight: Tensor,
        bias: Tensor,
        history: Tensor,
        grad_x: Tensor,
        grad_guide: Tensor,
        grad_weight: Tensor,
        grad_bias: Tensor,
        kernel_size: int,
        slope: float,
    ) -> None:
        """The kernel yields the filters' gradient a few iterations at a time, and cuBLAS sums it without atomics."""
        pixels, channels = _pixel_rows(guide), grad.shape[1]
        rows = (2 * kernel_size + 1) * channels
        grad_filters = guide.new_empty(len(pixels), max((len(history) - 1) // _BATCHES, 1) * rows)
        guide_sum, guide_part = torch.zeros_like(pixels, dtype=bias.dtype), torch.empty_like(pixels, dtype=bias.dtype)
        arguments = (
            grad,
            _in_packets(pixels),
            _in_packets(weight),
            _aligned(bias),
            _aligned(history),
            grad_x,
            grad_filters,
        )
        on_hopper = self._has_hopper and hopper.accepts(grad, weight, kernel_size)
        ordered_weight = hopper.in_gradient_order(weight, channels) if on_hopper else weight

        def absorb(begin: int, end: int) -> None:
            part, filled = slice(begin * rows, end * rows), grad_filters[:, : (end - begin) * rows]
            guide_sum.add_(_multiply(filled, ordered_weight[part], guide_part))
            _multiply(filled.T, pixels, grad_weight[part])
            if not on_hopper:
                torch.sum(filled, 0, dtype=bias.dtype, out=grad_bias[part])

        if on_hopper:
            self.hopper_backward(*arguments, grad_bias, slope, absorb)
            hopper.restore_order_(grad_weight, channels)
        else:
            self._launch(self._module.predict_iac_backward, *arguments, kernel_size, slope, absorb)
        channels_last = grad_guide.permute(0, 2, 3, 1)
        channels_last.copy_(guide_sum.view(channels_last.shape))


def import_module() -> ModuleType | Unavailable:
    return import_compiled("_cuda", _REMEDY)


def load(device: torch.device, probe: Callable[[Any, torch.device], str | None]) -> Available | Unavailable:
    """The kernels, if `probe` finds no fault with them."""
    if torch.version.hip:
        return Unavailable("there are no kernels for ROCm")
    module = import_module()
    if isinstance(module, Unavailable):
        return module
    kernels = CudaKernels(module, device)
    if fault := probe(kernels, device):
        return Unavailable(f"the CUDA kernels failed their check on {device}: {fault}", _REMEDY, surprising=True)
    major, minor = torch.cuda.get_device_capability(device)
    return Available(kernels, f"{torch.cuda.get_device_name(device)} (sm_{major}{minor})")
