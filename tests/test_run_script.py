import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from tests.conftest import ROOT


def test_set_up_does_not_touch_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "conda").mkdir()
    environment = {**os.environ, "HIER_SGG_ENV": str(tmp_path)}
    result = subprocess.run([ROOT / "run", "true"], env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "holds other files" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["conda"]


# Stands in for the installer's virtual environment, and for every Python and tool that it installs.
FAKE_VENV = """
import sys

def write_program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'#!/bin/sh\\necho "$*" >> "$LOG"\\n'
        f'case "$2" in --packages) exec {sys.executable} "$@";; esac\\n'
    )
    path.chmod(0o755)

def create(folder, **options):
    write_program(folder / "bin/python")
"""
FAKE_RATTLER = """
import os, types, venv
from .exceptions import SolverError

VirtualPackage = types.SimpleNamespace(detect=list)

def MatchSpec(text, strict):
    return text

async def solve(channels, specs, virtual_packages):
    if os.environ["FAULT"] == "network":
        raise ConnectionError
    if any(os.environ["FAULT"] in spec for spec in specs):
        raise SolverError("nothing provides it")
    return specs

async def install(records, prefix, show_progress):
    venv.write_program(prefix / "bin/python")
    venv.write_program(prefix / "bin/dot")
    (prefix / "packages").write_text(" ".join(records))
"""


@pytest.fixture
def run_with_driver(tmp_path):
    """Calls a copy of ./run that sees an NVIDIA driver, with a solver that has the given fault."""
    copied = ("tools/make_env.py", "environment.yml", "environment-cuda.yml", "setup.py", "run")
    files = {name: (ROOT / name).read_text() for name in copied}
    files["run"] = files["run"].replace("/proc/driver/nvidia/version", "/dev/null")
    files["fakes/venv.py"] = FAKE_VENV
    files["fakes/rattler/__init__.py"] = FAKE_RATTLER
    files["fakes/rattler/exceptions.py"] = "class SolverError(Exception): pass"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def run(fault, **variables):
        variables |= {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "FAULT": fault}
        variables |= {"PYTHONPATH": tmp_path / "fakes", "LOG": tmp_path / "log"}
        command = ["bash", tmp_path / "run", "cat", tmp_path / ".env/conda/packages"]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    return run


def test_a_driver_gets_the_cuda_environment_and_the_wheels(run_with_driver, tmp_path):
    result = run_with_driver("none")
    assert "detectron2=0.6=cuda" in result.stdout
    assert "CPU only" not in result.stderr
    assert re.search("--no-deps .*pillow-heif", (tmp_path / "log").read_text())


def test_the_cpu_environment_is_built_once_where_cuda_cannot_be_solved(run_with_driver):
    first, second = run_with_driver("cuda"), run_with_driver("cuda")
    assert "detectron2=0.6=cpu" in first.stdout
    assert "nothing provides it" in first.stderr
    assert "runs on the CPU only" in first.stderr
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_a_network_fault_does_not_cost_the_gpu(run_with_driver):
    assert "Run the same command again" in run_with_driver("network").stderr
    assert "detectron2=0.6=cuda" in run_with_driver("none").stdout


def test_a_named_file_that_cannot_be_solved_is_an_error(run_with_driver, tmp_path):
    result = run_with_driver("cuda", HIER_SGG_ENV_FILE=tmp_path / "environment-cuda.yml")
    assert (result.returncode, result.stdout) == (1, "")
    assert "no packages for this machine satisfy" in result.stderr
    assert "again" not in result.stderr
