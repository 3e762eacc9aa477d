"""Whole runs of two gloo processes on loopback, against one process."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from tests.conftest import ROOT
from tests.helpers import HEAD
from tests.training.processes import (
    ENVIRONMENT,
    Run,
    before_step,
    command,
    die_at_step,
    free_port,
    outcome,
)
from torch.testing import assert_close

from hier_sgg.annotations import open_dataset
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.structures import write_jsonl


@pytest.fixture(scope="module")
def data(scenes, tmp_path_factory):
    """Every other training image has no relation. A test image has a box outside its borders."""
    folder, graphs = tmp_path_factory.mktemp("data"), list(open_dataset(scenes["train"]))
    bare = [x.select_relations(slice(0)) if i % 2 else x for i, x in enumerate(graphs[:20])]
    boxes = graphs[24].boxes.copy()
    boxes[0] += 500
    sets = {"train": bare, "test": [*graphs[20:24], replace(graphs[24], boxes=boxes)]}
    for name, part in (sets | {"one": graphs[25:26]}).items():
        write_jsonl(folder / f"{name}.jsonl", part, graphs[0].vocabulary)
    return {name: str(folder / f"{name}.jsonl") for name in ("train", "test", "one")}


def two_machines(data, folder, *flags, settings=None, prepare=(None, None)):
    """Each has its own output folder, as if they shared no disk."""
    cluster = ["--num-machines", 2, "--dist-url", f"tcp://127.0.0.1:{free_port()}", *flags]
    return [
        Run(command(data, folder / str(i), *cluster, "--machine-rank", i, settings=settings), each)
        for i, each in enumerate(prepare)
    ]


def test_two_machines_learn_what_one_does(data, tmp_path):
    settings = {
        "DATASETS.VAL": data["one"],  # Fewer images than processes.
        "SOLVER.OPTIMIZER": "SGD",
        "SOLVER.BASE_LR": 0.02,
        f"{HEAD}.NORM": "SyncBN",
        f"{HEAD}.SAMPLER.PAIRS": 6,  # Fewer than there are, so they have to be the same ones.
        f"{HEAD}.LOSS.BALANCE_BACKGROUND": True,
        f"{HEAD}.CUES.DROPOUT": 0,
    }
    runs = two_machines(data, tmp_path, settings=settings)
    for run in [*runs, Run(command(data, tmp_path / "alone", settings=settings))]:
        run.finish()
    both, alone = (torch.load(tmp_path / x / "model_final.pth")["model"] for x in ("0", "alone"))
    early = torch.load(tmp_path / "alone/model_0000005.pth")["model"]
    learned = [name for name in alone if ".running_" not in name and "num_batches" not in name]
    assert any("fusion" in x and (alone[x] - early[x]).abs().max() > 3e-4 for x in learned)
    assert_close({x: both[x] for x in learned}, {x: alone[x] for x in learned})


def test_a_killed_machine_stops_the_other_and_both_resume(data, tmp_path):
    for run in two_machines(data, tmp_path / "unbroken"):
        run.finish()
    first, second = two_machines(data, tmp_path, prepare=(None, die_at_step(5)))
    (status, output), (killed, _) = first.wait(), second.wait()
    assert (status, killed) == (1, -signal.SIGKILL)
    assert "process 0 lost another process" in output
    assert "Traceback" not in output
    output, _ = (run.finish() for run in two_machines(data, tmp_path, "--resume"))
    assert "after 4 iterations" in output
    (weights, figures), wanted = outcome(tmp_path / "0"), outcome(tmp_path / "unbroken/0")
    assert_close(weights, wanted[0], rtol=0, atol=0)
    assert figures == wanted[1]


def spoil_losses(note):
    forward = SceneGraphRCNN.forward

    def spoiled(self, batch):
        note.write_text(batch[0]["file_name"])
        return {name: loss * torch.nan for name, loss in forward(self, batch).items()}

    SceneGraphRCNN.forward = spoiled


def test_a_loss_that_is_not_finite_names_the_image_of_its_own_process(data, tmp_path):
    spoil = partial(before_step, 1, partial(spoil_losses, tmp_path / "image"))
    for status, output in [x.wait() for x in two_machines(data, tmp_path, prepare=(None, spoil))]:
        assert status == 1
        assert f"diverged on {(tmp_path / 'image').read_text()} at iteration 1: " in output


def test_bad_input_in_one_process_stops_both(data, tmp_path):
    (tmp_path / "0").write_text("a file, where the output folder should be")
    (status, output), (other, _) = [run.wait() for run in two_machines(data, tmp_path)]
    assert (status, other) == (1, 1)
    assert "File exists" in output


def test_torchrun_trains_in_bfloat16_and_any_number_of_processes_scores_alike(data, tmp_path):
    settings = {"MODEL.PRECISION": "bfloat16", f"{HEAD}.NORM": "SyncBN"}
    settings["DATASETS.TEST"] = [data["test"], data["one"]]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    arguments = [ROOT / "tools/train_net.py", *command(data, tmp_path, settings=settings)[1:]]
    result = subprocess.run(
        [*torchrun, *arguments], env=os.environ | ENVIRONMENT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Model: ") == 1
    assert all(x.isfinite().all() for x in load_file(tmp_path / "model_final.safetensors").values())

    def written():
        return {x: x.read_bytes() for x in tmp_path.glob("inference/*/[!.]*")}

    first = written()
    assert json.loads(first[tmp_path / "inference/1_test.jsonl/results.json"])["vg150"]["R@50"] > 0
    for processes in (1, 2):
        flags = ["--eval-only", "--num-gpus", processes]
        Run(command(data, tmp_path, *flags, settings=settings)).finish()
        assert written() == first


def test_an_edited_train_net_runs_in_every_process_and_ctrl_c_is_one_line(data, tmp_path):
    override = """
    def run_step(self):
        super().run_step()
        print("a step of mine", flush=True)
        __import__("time").sleep(100)

    @classmethod
"""
    script = tmp_path / "train_net.py"
    script.write_text(
        (ROOT / "tools/train_net.py").read_text().replace("\n    @classmethod\n", override, 1)
    )
    process = subprocess.Popen(
        [sys.executable, script, *command(data, tmp_path / "run", "--num-gpus", 2)[1:]],
        env=os.environ | ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        output = ""
        while output.count("a step of mine") < 2 and (line := process.stdout.readline()):
            output += line
        assert output.count("a step of mine") == 2, output
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        assert (process.stdout.read().strip(), process.wait()) == ("Stopped.", 130)
