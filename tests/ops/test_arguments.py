"""Bad arguments get an error that names the argument, what was expected and what came."""

import re

import pytest
import torch

from deblurkit import ops
from deblurkit.errors import DeblurkitError

X, GUIDE, FILTERS = torch.zeros(2, 3, 4, 5), torch.zeros(2, 6, 4, 5), torch.zeros(2, 2, 7, 3, 4, 5)
WEIGHT, BIAS, BANDS = torch.zeros(42, 6), torch.zeros(42), torch.zeros(2, 12, 2, 3)

CASES = [
    (ops.iac, (X[0], FILTERS), "x must be (B, C, H, W), got (3, 4, 5)"),
    (ops.iac, (X.numpy(), FILTERS), "x must be a tensor, got ndarray"),
    (ops.iac, (X.long(), FILTERS), "x must have dtype float16, bfloat16, float32 or float64, got torch.int64"),
    (ops.iac, (X, FILTERS.double()), "filters must have x's dtype, torch.float32, got torch.float64"),
    (ops.iac, (X, FILTERS.half()), "filters must have x's dtype, torch.float32, got torch.float16"),
    (ops.iac, (X, FILTERS.to("meta")), "filters must be on x's device, cpu, got meta"),
    (ops.iac, (X, FILTERS.flatten(1, 3)), "got (2, 42, 4, 5). Try filters.unflatten(1, (-1, 7, 3))"),
    (ops.iac, (X, FILTERS[..., :4]), "(2, N, 2k+1, 3, 4, 5), got (2, 2, 7, 3, 4, 4)"),
    (ops.iac, (X, FILTERS[:, :, :5]), "2k+1 with k odd (3, 7, 11, …), got 5"),
    (ops.iac, (X, FILTERS, "steep"), "negative_slope must be a number, got str"),
    (ops.predict_iac, (X, GUIDE[:1], WEIGHT, BIAS), "guide must be (B, G, H, W) = (2, G, 4, 5), got (1, 6, 4, 5)"),
    (ops.predict_iac, (X, GUIDE, WEIGHT[:40], BIAS), "weight must be (N·(2k+1)·C, G) = (N·21, 6), got (40, 6)"),
    (ops.predict_iac, (X, GUIDE, WEIGHT[..., None, None], BIAS), "Try weight.flatten(1)"),
    (ops.predict_iac, (X, GUIDE, WEIGHT, BIAS[:21]), "bias must be (N·(2k+1)·C,) = (42,), got (21,)"),
    (ops.predict_iac, (X, GUIDE, WEIGHT, None), "bias must be a tensor, got NoneType"),
    (ops.predict_iac, (X, GUIDE, WEIGHT, BIAS, 2), "kernel_size must be odd and positive, got 2"),
    (ops.predict_iac, (X, GUIDE, WEIGHT, BIAS, 3.0), "kernel_size must be an int, got float"),
    (ops.haar_dwt, (X.to(torch.uint8),), "got torch.uint8"),
    (ops.haar_idwt, (X,), "y must be (B, 4C, h, w), four bands of C channels, got (2, 3, 4, 5)"),
    (ops.haar_idwt, (BANDS, (4, 7)), "size must be (4, 6), or one less on either side"),
    (ops.haar_idwt, (BANDS, 4), "size must be two ints, (H, W), got 4"),
    (ops.laplace, (X[None],), "x must be (B, C, H, W), got (1, 2, 3, 4, 5)"),
    (ops.laplace, (X.to_sparse(),), "x must be a dense tensor, got torch.sparse_coo"),
    (ops.bias_activate_, (X, BIAS), "bias must be (C,) = (3,), got (42,)"),
    (ops.bias_activate_, (X, BIAS[:3], 1.0, GUIDE), "residual must have x's shape, (2, 3, 4, 5), got (2, 6, 4, 5)"),
]


@pytest.mark.parametrize("implementation", ["native", "reference"])
@pytest.mark.parametrize(("function", "arguments", "message"), CASES)
def test_message(implementation, function, arguments, message):
    with ops.backend(implementation), pytest.raises(DeblurkitError, match=re.escape(message)) as caught:
        function(*arguments)
    assert str(caught.value).startswith(f"{function.__name__}: ")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("iac", (X, FILTERS[..., :4], 0.1, False)),
        ("iac_backward", (X, FILTERS, torch.zeros(2, 3, 2, 4, 5, 1), 0.1, True)),
        ("predict_iac", (X, GUIDE.double(), WEIGHT, BIAS, 3, 0.1, False)),
        ("predict_iac_backward", (X, GUIDE, WEIGHT, BIAS, torch.zeros(3), 3, 0.1)),
        ("haar_idwt", (BANDS, 40, 6, False)),
        ("bias_activate_", (X, BIAS[:2], None, 1.0)),
    ],
)
def test_registered_operators_check_for_themselves(name, arguments):
    with pytest.raises(DeblurkitError):
        getattr(torch.ops.deblurkit, name)(*arguments)


def test_a_saved_tensor_that_was_swapped_for_a_smaller_one_is_refused(chain, call):
    function, inputs = call(chain, (2, 3, 4, 5), "cpu")
    with ops.backend("native"):
        out = function(*(value.requires_grad_() for value in inputs))
    inputs[1].data = inputs[1].data[:1].clone()
    with pytest.raises(DeblurkitError, match="must be"):
        out.sum().backward()
