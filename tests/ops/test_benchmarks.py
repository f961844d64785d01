"""The benchmark scripts run, and refuse to time a wrong result. Nothing here depends on how long anything takes."""

import importlib
import json
import sys
from pathlib import Path

import pytest
import torch


@pytest.fixture
def script(monkeypatch, tmp_path):
    options = "--device cpu --shape 1,2,3,4 --layout channels-last --seconds 0 --samples 2 --skip torch.compile --json"
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    monkeypatch.setattr(sys, "argv", ["benchmark", *options.split(), str(tmp_path / "results.json")])
    return importlib.import_module


@pytest.mark.parametrize("name", ["iac", "predict_iac", "haar", "laplace", "bias_activate", "conv"])
def test_benchmark_reports_native_and_eager(script, name, tmp_path):
    script(f"bench_{name}").main()
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["machine"]["torch"] == torch.__version__
    assert {"native", "eager"} <= {row["implementation"] for row in results["rows"]}


def test_a_wrong_peer_stops_the_benchmark(script, monkeypatch):
    benchmark = script("bench_laplace")
    monkeypatch.setattr(benchmark.functional, "conv2d", lambda padded, *_, **__: padded[..., 1:-1, 1:-1])
    with pytest.raises(SystemExit, match="conv2d is off the reference"):
        benchmark.main()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_counts_a_temporary(script):
    timing = script("timing").measure(lambda: torch.ones(10**7).sum(), torch.device("cpu"), seconds=0, samples=2)
    assert timing.peak_mb is None or 35 < timing.peak_mb < 50
