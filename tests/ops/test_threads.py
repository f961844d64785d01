"""The CPU kernels on several of torch's threads, and under several of Python's."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from deblurkit import ops


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((2, 20, 31, 83), "contiguous"), ((2, 20, 31, 83), "channels_last"), ((1, 1, 131, 257), "contiguous")],
)
def test_three_workers_match_one(operator, shape, layout, call, run):
    function, inputs = call(operator, shape, "cpu", layout=layout, size=5)
    with ops.backend("native"):
        alone = run(function, inputs)
        torch.set_num_threads(3)
        shared = run(function, inputs)
    # On images this large, only predict_iac's weight and bias are summed over workers.
    assert all(map(torch.equal, alone[:3], shared[:3]))
    for one, three in zip(alone[3:], shared[3:], strict=True):
        torch.testing.assert_close(three, one, rtol=0, atol=1e-5 * float(one.abs().max()))


@pytest.mark.parametrize("shape", [(1, 96, 4, 6), (2, 70, 3, 5)])
@pytest.mark.parametrize("threads", [2, 3, 5])
def test_workers_that_divide_the_channels_of_a_small_image(shape, threads, layout, call, run):
    function, inputs = call("predict_iac", shape, "cpu", layout=layout, iterations=3, depth=40)
    with ops.backend("native"):
        alone = run(function, inputs)
        torch.set_num_threads(threads)
        shared, again = run(function, inputs), run(function, inputs)
    assert all(map(torch.equal, shared, again))
    torch.testing.assert_close(shared.pop(2), alone.pop(2))  # the guide's gradient is summed over workers
    assert all(map(torch.equal, alone, shared))


@pytest.mark.parametrize("shape", [(1, 24, 40, 50), (2, 24, 5, 300), (3, 24, 7, 100), (1, 1, 150, 257)])
@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
@pytest.mark.parametrize("size", [3, 5])
def test_seams_between_workers_leave_no_trace(shape, layout, size, call):
    """Six iterations reach over some workers' whole share, and without a gradient their states overwrite each other."""
    function, inputs = call("iac", shape, "cpu", layout=layout, size=size, iterations=6)
    with ops.backend("native"):
        alone = function(*inputs)
        for threads in (2, 3, 5):
            torch.set_num_threads(threads)
            assert torch.equal(function(*inputs), alone)


def test_backend_belongs_to_its_thread():
    x = torch.zeros(1, 1, 1, 1)
    with ops.backend("reference"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(ops.uses_native, x).result()
        assert not ops.uses_native(x)


def test_concurrent_calls_do_not_disturb_each_other(chain, call):
    calls = [call(chain, (1, 8, 20, 20 + index), "cpu") for index in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda pair: pair[0](*pair[1]), calls * 3))
    for result, (function, inputs) in zip(results, calls * 3, strict=True):
        assert torch.equal(result, function(*inputs))


def test_python_runs_while_a_kernel_does():
    x, bias = torch.zeros(1, 1, 2048, 2048), torch.ones(1)
    values, done = memoryview(x.numpy()).cast("B").cast("f"), threading.Event()

    def count_up():
        while not done.is_set():
            ops.bias_activate_(x, bias)

    worker = threading.Thread(target=count_up)
    worker.start()
    # The last pixel lags the first only while a kernel is running.
    deadline, seen = time.monotonic() + 30, False
    while not seen and time.monotonic() < deadline:
        seen = values[0] > values[-1]
    done.set()
    worker.join()
    assert seen
