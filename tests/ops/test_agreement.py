"""The native kernels compute what the reference does, forward and backward."""

import random

import pytest
import torch

from deblurkit import ops
from deblurkit.ops.choice import kernels_for
from deblurkit.ops.cuda import CudaKernels


def test_every_dtype_and_layout(target, operator, dtype, layout, call, agrees):
    # Odd everything, with vector tails; then sizes that fill whole vectors and packets.
    for shape in [(2, 19, 3, 5), (1, 3, 5, 37), (1, 16, 4, 16)]:
        function, inputs = call(operator, shape, target, dtype, layout)
        agrees(function, *inputs)


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 8, 1, 1), (2, 3, 1, 9), (2, 3, 9, 1), (3, 1, 2, 2), (1, 4, 2, 1)])
def test_thin_tensors(target, operator, shape, call, agrees):
    for layout in ("contiguous", "channels_last"):
        function, inputs = call(operator, shape, target, layout=layout)
        agrees(function, *inputs)


@pytest.mark.parametrize("shape", [(0, 3, 4, 5), (2, 0, 4, 5), (2, 3, 0, 5), (2, 3, 4, 0)])
def test_empty_tensors(device, operator, shape, call, agrees):
    function, inputs = call(operator, shape, device)
    agrees(function, *inputs)


@pytest.mark.parametrize("size", [1, 5, 7, 13])
def test_kernel_sizes(target, chain, size, call, agrees):
    for shape, dtype, layout in [
        ((2, 3, 2, 3), torch.float64, "contiguous"),  # smaller than the kernel
        ((1, 2, 11, 29), torch.float32, "contiguous"),
        ((1, 9, 5, 28), torch.float16, "channels_last"),
    ]:
        function, inputs = call(chain, shape, target, dtype, layout, size=size)
        agrees(function, *inputs)


@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
@pytest.mark.parametrize("channels", [5, 35])
def test_many_tiles_and_bands(target, chain, layout, channels, call, agrees):
    function, inputs = call(chain, (2, channels, 9, 31), target, layout=layout, iterations=3)
    agrees(function, *inputs)


@pytest.mark.parametrize("shape", [(1, 2, 60, 70), (2, 1, 46, 190), (1, 2, 67, 45), (1, 1, 3, 4100), (1, 1, 128, 128)])
def test_planes_larger_than_a_block(target, shape, call, agrees):
    for dtype in (torch.float32, torch.bfloat16):
        function, inputs = call("iac", shape, target, dtype, iterations=3)
        agrees(function, *inputs)


@pytest.mark.parametrize("width", [3, 4, 7, 8, 9, 15, 16, 17, 33])
def test_borders_within_a_vector_of_joined_rows(cpu_target, chain, width, call, agrees):
    function, inputs = call(chain, (1, 2, 19, width), cpu_target)
    agrees(function, *inputs)


@pytest.mark.parametrize("width", [1, 2, 7])
def test_many_channels_last(target, chain, width, dtype, call, agrees):
    function, inputs = call(chain, (1, 149, 3, width), target, dtype, "channels_last")
    agrees(function, *inputs)


@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
def test_filter_gradients_too_large_for_the_cache(cpu_target, layout, dtype, call):
    function, single = call("iac", (1, 32, 5, 32), cpu_target, dtype, layout)
    copies = 2**24 // single[1].nbytes + 1
    many = [torch.cat([value.movedim(-3, -1)] * copies).movedim(-1, -3) for value in single]
    many = [value.contiguous() for value in many] if layout == "contiguous" else many

    def gradient(x, filters):
        return torch.autograd.grad(function(x, filters.requires_grad_()), filters, x)[0]

    assert torch.equal(*torch.broadcast_tensors(gradient(*many), gradient(*single)))


@pytest.mark.parametrize(
    ("shape", "depth", "iterations"),
    [
        ((1, 16, 1, 1), 8, 1),
        ((2, 32, 5, 7), 136, 2),
        ((1, 48, 3, 9), 256, 2),
        ((2, 16, 10, 37), 5, 3),
        ((1, 16, 8, 2), 64, 11),
    ],
)
@pytest.mark.parametrize(("half", "layout"), [(torch.float16, "contiguous"), (torch.bfloat16, "channels_last")])
def test_half_precision_heads_of_whole_groups(target, shape, depth, iterations, half, layout, call, agrees):
    function, inputs = call("predict_iac", shape, target, half, layout, iterations=iterations, depth=depth)
    agrees(function, *inputs)


@pytest.mark.parametrize("seed", range(8))
def test_random_sizes(target, chain, seed, call, agrees):
    choose = random.Random(seed).choice
    shape = choose([1, 2]), choose([1, 3, 4, 16, 20, 32]), choose(range(1, 20)), choose(range(1, 40))
    dtype, layout = choose([torch.float32, torch.bfloat16]), choose(["contiguous", "channels_last"])
    function, inputs = call(chain, shape, target, dtype, layout, iterations=choose([1, 2, 3]), depth=choose([3, 16]))
    agrees(function, *inputs)


@pytest.mark.parametrize("iterations", [0, 1, 17])
def test_chain_lengths(target, chain, iterations, call, agrees):
    function, inputs = call(chain, (1, 3, 4, 5), target, torch.float64, iterations=iterations)
    agrees(function, *inputs)


@pytest.mark.parametrize("slope", [0.0, 1.0, -0.5, 2])
def test_slopes(target, chain, slope, call, agrees):
    function, inputs = call(chain, (1, 3, 4, 5), target, slope=slope)
    agrees(function, *inputs)


@pytest.mark.parametrize("depth", [0, 1, 72, 263])
def test_guide_depths(target, depth, dtype, call, agrees):
    for channels in (3, 9):
        function, inputs = call("predict_iac", (1, channels, 3, 7), target, dtype, depth=depth)
        agrees(function, *inputs)


def test_inputs_in_different_layouts(target, chain, call, agrees):
    function, planar = call(chain, (2, 5, 4, 6), target)
    _, packed = call(chain, (2, 5, 4, 6), target, layout="channels_last")
    agrees(function, planar[0], *packed[1:])
    agrees(function, packed[0], *planar[1:])


@pytest.mark.parametrize("size", [3, 5])
def test_one_channel_is_read_with_any_strides(target, size, layout, dtype, call, agrees):
    function, (x, filters) = call("iac", (2, 1, 12, 20), target, dtype, layout, size=size, iterations=3)
    for view in (filters, filters.mT.contiguous().mT, filters[..., :1].expand_as(filters)):
        agrees(function, x, view)


def test_broadcast_and_cropped_filters(target, sample, agrees):
    x = sample((2, 3, 4, 5), target)
    agrees(ops.iac, x, sample((1, 2, 7, 3, 1, 1), target).expand(2, -1, -1, -1, 4, 5))
    agrees(ops.iac, x, sample((2, 4, 7, 3, 6, 8), target)[:, ::2, :, :, 1:5, 2:7])


def test_dense_tensors_at_an_unaligned_address(target, operator, call, agrees):
    function, inputs = call(operator, (1, 8, 4, 16), target, torch.float16, depth=8)
    agrees(function, *(value.new_empty(value.numel() + 1)[1:].view_as(value).copy_(value) for value in inputs))


def test_output_keeps_channels_last(device, operator, call):
    function, inputs = call(operator, (2, 3, 5, 6), device, layout="channels_last")
    assert function(*inputs).is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("channels", [8, 16])
def test_half_precision_error_is_the_references(target, operator, half, channels, call, run):
    function, inputs = call(operator, (1, channels, 8, 12), target, half, iterations=6, depth=16)
    native = run(function, inputs)
    with ops.backend("reference"):
        reference, exact = run(function, inputs), run(function, [value.double() for value in inputs])
    for index, (ours, theirs, truth) in enumerate(zip(native, reference, exact, strict=True)):
        # Tensor cores take the filters' gradient rounded, as a convolution's is, to make the head's gradients.
        rounded = operator == "predict_iac" and index >= 2 and isinstance(kernels_for(ours), CudaKernels)
        allowance = 2.0 if rounded else 1.01
        assert (ours - truth).norm() <= allowance * (theirs - truth).norm()


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_predicting_is_more_exact_than_a_convolution_in_the_same_dtype(target, half, call, run):
    def unfused(x, guide, weight, bias):
        return ops.iac(x, torch.nn.functional.conv2d(guide, weight[..., None, None], bias).unflatten(1, (6, 7, 16)))

    function, inputs = call("predict_iac", (1, 16, 8, 12), target, half, iterations=6, depth=16)
    native = run(function, inputs)
    with ops.backend("reference"):
        stored, exact = run(unfused, inputs), run(function, [value.double() for value in inputs])
    for ours, theirs, truth in zip(native, stored, exact, strict=True):
        assert (ours - truth).norm() < (theirs - truth).norm()


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_every_half_precision_value_converts_as_in_torch(target, half):
    x = torch.arange(-(2**15), 2**15).to(torch.int16).view(half).view(1, 16, 64, 64).to(target)
    if half == torch.bfloat16:  # AVX-512's conversion flushes results below 2⁻¹²⁶ to zero
        x = torch.where(x.abs() < 2.0**-120, 0, x)
    expected = torch.nn.functional.leaky_relu(x.float(), 0.3).to(half)
    actual = ops.bias_activate_(x, torch.zeros(16, device=target), 0.3)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def test_a_nan_spreads_no_further_than_the_taps_reach(target, chain, call):
    function, inputs = call(chain, (2, 3, 7, 9), target)
    inputs[0][0, 1, 6, 8] = torch.nan
    expected = torch.zeros(2, 3, 7, 9, dtype=torch.bool)
    expected[0, 1, 4:, 6:] = True
    assert torch.equal(function(*inputs).isnan().cpu(), expected)
