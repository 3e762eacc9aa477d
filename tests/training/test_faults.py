"""Killed runs, full disks, and folders that move or are in use. These are real processes."""

import json
import os
import random
import resource
import shutil
import signal
import sys
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from tests.training.processes import Run, before_step, command, die_at_step, outcome
from torch.testing import assert_close

from hier_sgg.checkpoint.model_file import read_model_info
from hier_sgg.files import FolderLock
from hier_sgg.training import Trainer


def peak_early():
    """Validation is best after 6 of the 8 iterations, and better after 3 than at the end."""
    Trainer.validate = lambda self: {"vg150": {"R@20": {3: 50, 6: 90, 8: 20}[self.iter + 1]}}


@pytest.fixture(scope="module")
def unbroken(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    Run(command(scenes, folder), peak_early).finish()
    assert read_model_info(folder / "model_final.safetensors").validation["iteration"] == 6
    return folder


@pytest.fixture
def start(scenes, tmp_path):
    def start(prepare=None, folder=tmp_path, flags=("--resume",), **settings):
        return Run(command(scenes, folder, *flags, settings=settings), peak_early, prepare)

    return start


def check_same(folder, unbroken):
    (weights, figures), (wanted, wanted_figures) = outcome(folder), outcome(unbroken)
    assert_close(weights, wanted, rtol=0, atol=0)
    assert figures == wanted_figures
    lines = (folder / "metrics.json").read_text().splitlines()
    logged = [json.loads(line)["iteration"] for line in lines]
    assert logged == sorted(set(logged))
    assert len(list(folder.glob("model_0*.pth"))) <= 3
    assert not list(folder.glob(".partial-*.pth"))


def die_at_file_operation(folder, number):
    """SIGKILL just before the process opens, renames or removes its `number`th file in `folder`."""
    numbers = count()

    def audit(event, arguments):
        is_ours = event in ("open", "os.rename", "os.remove") and str(folder) in str(arguments[0])
        if is_ours and next(numbers) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(audit)


def die_halfway_through_a_checkpoint():
    write = Path.write_bytes

    def write_bytes(path, data):
        if path.suffix != ".pth":
            return write(path, data)
        write(path, data[: len(data) // 2])
        os.kill(os.getpid(), signal.SIGKILL)

    Path.write_bytes = write_bytes


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(start, unbroken, tmp_path):
    rng, kills = random.Random(0), 0
    for _ in range(6):
        status, output = start(partial(die_at_file_operation, tmp_path, rng.randrange(90))).wait()
        assert status in (0, -signal.SIGKILL), output
        kills += status != 0
    assert kills >= 3
    start().finish()
    check_same(tmp_path, unbroken)


def test_a_half_written_checkpoint_and_a_damaged_one_are_passed_over(start, unbroken, tmp_path):
    assert start(die_at_step(5)).wait()[0] == -signal.SIGKILL
    assert start(die_halfway_through_a_checkpoint).wait()[0] == -signal.SIGKILL
    assert list(tmp_path.glob(".partial-*.pth"))
    os.truncate(tmp_path / "model_0000003.pth", 1000)
    with (tmp_path / "metrics.json").open("a") as file:
        file.write('{"iteration": 7}\n{"itera')
    output = start().finish()
    assert "model_0000003.pth is damaged" in output
    assert "model_0000001.pth, after 2 iterations" in output
    check_same(tmp_path, unbroken)


def test_a_full_disk_is_a_message_and_loses_nothing(start, unbroken, tmp_path):
    assert start(die_at_step(5)).wait()[0] == -signal.SIGKILL
    for room in (0, (tmp_path / "model_0000003.pth").stat().st_size // 2):
        status, output = start(
            partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
        ).wait()
        assert (status, "Traceback" in output) == (1, False), output
        assert output.splitlines()[-1].startswith("error: "), output
    assert f"File too large: '{tmp_path}/model_" in output
    assert "after 4 iterations" in start().finish()
    check_same(tmp_path, unbroken)


def test_a_folder_that_moves_under_a_run_resumes_from_its_own_config(start, unbroken, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    status, output = start(partial(before_step, 5, partial(shutil.move, old, new)), old).wait()
    assert status == 1
    assert f"{old} was moved" in output
    Run(["train", "--config-file", str(new / "config.yaml"), "--resume"], peak_early).finish()
    check_same(new, unbroken)
    assert not old.exists()


@pytest.mark.parametrize("flags", [(), ("--resume",), ("--eval-only",)])
def test_a_folder_in_use_is_refused_and_left_alone(flags, start, unbroken):
    before = {path: path.stat().st_mtime_ns for path in unbroken.rglob("[!.]*")}
    with FolderLock(unbroken):
        status, output = start(folder=unbroken, flags=flags).wait()
    assert status == 1
    assert f"another run is using {unbroken}" in output
    assert {path: path.stat().st_mtime_ns for path in unbroken.rglob("[!.]*")} == before


def test_tuning_in_place_with_a_drawn_seed_resumes_from_the_same_start(start, unbroken, tmp_path):
    folder = shutil.copytree(unbroken, tmp_path / "tuned")
    settings = {"MODEL.WEIGHTS": folder / "model_final.safetensors", "SEED": -1}
    assert start(die_at_step(1), folder, (), **settings).wait()[0] == -signal.SIGKILL
    first = shutil.copy(folder / "config.yaml", tmp_path / "first.yaml")
    start(None, folder, **settings).finish()
    again = ["train", "--config-file", str(first), "OUTPUT_DIR", str(tmp_path / "whole")]
    Run(again, peak_early).finish()
    check_same(folder, tmp_path / "whole")
