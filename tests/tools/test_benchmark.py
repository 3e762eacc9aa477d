import json
import subprocess
import sys
from importlib import import_module

import pytest
import torch
from fvcore.nn import FlopCountAnalysis
from tests.conftest import ROOT
from torch import nn

from hier_sgg.metrics import TASKS
from hier_sgg.modeling.frameworks import FRAMEWORK_REGISTRY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it measures memory in /proc")


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return lambda name: import_module(f"benchmarks.{name}")


def benchmark(tmp_path, *arguments):
    figures = tmp_path / "figures.json"
    call = [sys.executable, ROOT / "tools" / "benchmark.py", *arguments]
    done = subprocess.run([*call, "--smoke", "--json", figures], capture_output=True, text=True)
    assert figures.exists(), done.stderr
    return done, json.loads(figures.read_text())["sections"]


def test_every_section_runs(module, trained_run, tmp_path):
    names = list(module("runner").SECTIONS)
    options = "--weights", trained_run, "--config-file", "quickstart.yaml"
    done, sections = benchmark(tmp_path, *names, *options)
    assert done.returncode == 0, done.stderr
    assert list(sections) == names
    for row in (row for rows in sections.values() for row in rows):
        assert f"| {row['job']} |" in done.stdout
        assert all(cost["seconds"] > 0 and cost["peak_mib"] > 1 for cost in row["costs"])
    ours = [name for name, kind in FRAMEWORK_REGISTRY if kind.__module__.startswith("hier_sgg.")]
    assert len(sections["models"]) == 2 * len(TASKS) * len(ours)
    assert any(row["costs"][0]["gflops"] for row in sections["predict"])


def test_a_failed_job_is_named_and_the_rest_go_on(tmp_path):
    (tmp_path / "broken.jpg").write_text("not a photo")
    done, sections = benchmark(tmp_path, "pictures", "--photos", tmp_path)
    assert done.returncode == 1
    first, *later = sections["pictures"]
    assert "broken.jpg" in first["error"]
    assert any("costs" in row for row in later)
    assert "**failed:**" in done.stdout


def test_a_command_is_not_charged_with_its_callers_memory(module):
    measure = module("measure")
    assert measure.command("--help").peak_mib < measure.peak_mib() / 4  # This process has torch.


def test_the_table_gives_growth(module):
    costs = [
        {"size": n, "seconds": t, "cpu_seconds": t, "peak_mib": 50, "gflops": None, "facts": {}}
        for n, t in [(100, 0.5), (1000, 4)]
    ]
    assert module("runner").table([{"job": "a|b", "unit": "images", "costs": costs}]).split(
        "\n"
    ) == [
        "| Job | Size | Time, ms | CPU time, ms | Peak MiB |",
        "| --- | --- | --- | --- | --- |",
        r"| a\|b | 100 → 1,000 images | 500 → 4,000 (8.0×) | 500 → 4,000 | 50 → 50 (1.0×) |",
    ]


def test_flops_are_fvcores(module):
    model = nn.Sequential(nn.Conv2d(4, 8, 3, groups=2), nn.ReLU(), nn.Flatten(), nn.Linear(288, 5))
    images = torch.rand(2, 4, 8, 8)
    counted = module("flops").count_gflops(lambda: model(images))
    assert 1e9 * counted == pytest.approx(FlopCountAnalysis(model, images).total())


def test_flops_include_fused_attention(module):
    attention, x = nn.MultiheadAttention(16, 2, batch_first=True).eval(), torch.rand(1, 10, 16)
    with torch.no_grad():
        counted = module("flops").count_gflops(lambda: attention(x, x, x, need_weights=False))
    assert 1e9 * counted == pytest.approx(4 * 10 * 16 * 16 + 2 * 10 * 10 * 16)
