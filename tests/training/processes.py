"""Tiny runs of `hier-sgg train` in processes of their own, which fork from one set of imports."""

import json
import multiprocessing
import os
import signal
import socket
import sys
from functools import partial
from itertools import chain
from pathlib import Path

import torch
from safetensors.torch import load_file
from tests.helpers import HEAD

from hier_sgg.cli import main
from hier_sgg.training import Trainer

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["hier_sgg.training", "torch._dynamo", "torch.utils.tensorboard", "sklearn.cluster", "pytest"]
)
ENVIRONMENT = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
TINY = {
    "MODEL.DEVICE": "cpu",
    "MODEL.HIERARCHY.NUM_GROUPS": 0,
    "MODEL.LAYOUT.CHANNELS": 8,
    f"{HEAD}.CHANNELS": 8,
    f"{HEAD}.CUES.CHANNELS": 16,
    "DATASETS.VAL_FRACTION": 0.05,
    "SOLVER.IMS_PER_BATCH": 2,
    "SOLVER.MAX_ITER": 8,
    "SOLVER.CHECKPOINT_PERIOD": 2,
    "TEST.EVAL_PERIOD": 3,
    "TEST.BEST_METRIC": "vg150/R@20",
    "TEST.PROTOCOLS": "vg150",
    "TEST.NUM_PICTURES": 0,
}


def command(data, folder, *flags, settings=None):
    """The arguments of a run of a layout model with HGM, on `data`'s "train" and "test"."""
    paths = {"DATASETS.TRAIN": data["train"], "DATASETS.TEST": data["test"], "OUTPUT_DIR": folder}
    pairs = (TINY | paths | (settings or {})).items()
    return ["train", "--config-file", "study/hgfl_hgm.yaml", *map(str, chain(flags, *pairs))]


def outcome(folder):
    """The final weights, the best weights and the figures of a finished run."""
    weights = [load_file(Path(folder, f"model_{x}.safetensors")) for x in ("final", "best")]
    return weights, json.loads(Path(folder, "inference/results.json").read_text())


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def before_step(iteration, action):
    step = Trainer.run_step

    def run_step(self):
        if self.iter == iteration:
            action()
        step(self)

    Trainer.run_step = run_step


def die_at_step(iteration):
    return partial(before_step, iteration, partial(signal.raise_signal, signal.SIGKILL))


class Run:
    """Starts the command, after calling each of `prepare` in its process."""

    def __init__(self, arguments, *prepare):
        self._output, writer = _CONTEXT.Pipe(duplex=False)  # No file, as the disk may be full.
        environment = {**os.environ, **ENVIRONMENT}
        self.process = _CONTEXT.Process(target=_run, args=(arguments, prepare, environment, writer))
        self.process.start()
        writer.close()

    def wait(self):
        """The exit status and all that was printed. A run that hangs fails the test."""
        output = b""
        try:
            while self._output.poll(120) and (more := os.read(self._output.fileno(), 2**16)):
                output += more
            self.process.join(10)
            assert not self.process.is_alive(), output.decode()
        finally:
            self.process.kill()
        return self.process.exitcode, output.decode()

    def finish(self):
        status, output = self.wait()
        assert status == 0, output
        return output


def _run(arguments, prepare, environment, writer):
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(writer.fileno(), stream)
    sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
    torch.set_num_threads(1)
    for action in filter(None, prepare):
        action()
    sys.exit(main(arguments))
