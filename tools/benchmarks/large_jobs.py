"""`hier-sgg predict` on many photos: its share of the model's rate, and its own costs."""

import io
import logging
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from PIL import Image

from hier_sgg.annotations.images import SHORTER_SIDE, read_photo
from hier_sgg.annotations.video import Video
from hier_sgg.cli import main
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.inference import SceneGraphPredictor
from hier_sgg.inference.predictor import Request
from hier_sgg.structures import SceneGraph

from .inputs import Bench, random_graph, vocabulary
from .measure import Cost, Job, JobFailed, alone, once, peak_mib

_TIMED_ALONE = 12  # Images, spread over the job, that give the model's own rate.
_FOLDER = 50_000  # Names. A file system allows only so many links to one file.


def rate(bench: Bench) -> Iterator[Job]:
    """Pictures are on. The model is loaded and warm before the clock starts."""

    def share(source: Path, photos: list[Any], count: int, *options: object) -> Cost:
        predictor = SceneGraphPredictor(bench.weights)
        predictor(photos[0])
        own = once(lambda: list(predictor.batch(photos))).seconds / len(photos)
        cost = _predict(predictor, source, "--output", tempfile.mkdtemp(dir=bench.folder), *options)
        cost.facts = {"model alone, ms each": 1000 * own, "ms each": 1000 * cost.seconds / count}
        cost.facts["share of its rate, %"] = 100 * own * count / cost.seconds
        return cost

    def folder(count: int) -> Cost:
        paths = sorted(bench.photos(count).iterdir())[:: max(count // _TIMED_ALONE, 1)]
        photos = [read_photo(path, shorter=SHORTER_SIDE) for path in paths]
        return share(bench.photos(count), photos, count)

    def video(every: int, count: int) -> Cost:
        path = bench.video(every * count)
        frames = Video(path).frames(every * max(count // _TIMED_ALONE, 1))
        return share(path, [frame.photo for frame in frames], count, "--every", every)

    yield Job("`predict`, a folder", folder, bench.images(80)[-1:], "photos")
    yield Job("`predict`, 720p video", partial(video, 1), bench.images(30)[-1:], "frames")
    name = "`predict`, 720p video at a frame a second"
    yield Job(name, partial(video, 25), bench.images(8)[-1:], "seconds")


def large(bench: Bench) -> Iterator[Job]:
    """With a stand-in for the model, which leaves the costs of everything else."""

    def pictures(count: int) -> Cost:
        output = tempfile.mkdtemp(dir=bench.folder)
        return _predict(_StandIn(), bench.photos(count), "--output", output)

    def names(resume: bool, count: int) -> Cost:
        source = bench.made(f"names-{count}", partial(_write_names, count))
        arguments = source, "--output", tempfile.mkdtemp(dir=bench.folder), "--no-draw"
        if resume:
            alone(_predict, _StandIn(), *arguments)
        return _predict(_StandIn(), *arguments, *["--resume"] * resume)

    def processes(count: int) -> Cost:
        options = ["--weights", bench.weights] * bool(bench.weights)
        options += ["--output", tempfile.mkdtemp(dir=bench.folder)]
        return _torchrun(count, "predict", bench.photos(bench.images(100)[-1]), *options)

    yield Job("`predict` without a model, with pictures", pictures, bench.images(500), "photos")
    for name, resume in ("without pictures", False), ("`--resume` when all is done", True):
        name = f"`predict` without a model, {name}"
        yield Job(name, partial(names, resume), bench.images(20_000), "tiny photos")
    if not bench.smoke:
        name = f"`predict` under `torchrun`, {bench.images(100)[-1]} photos"
        yield Job(name, processes, (1, min(os.cpu_count() or 1, 8)), "processes")


class _StandIn:
    """Answers at once, with 8 objects and 8 relations."""

    shorter_side, needs_boxes, reads_pixels = SHORTER_SIDE, False, True
    cfg = SimpleNamespace(MODEL=SimpleNamespace(WEIGHTS="", DEVICE="cpu", DETR={}))

    def __init__(self) -> None:
        self.vocabulary, self.hierarchy = vocabulary(), Hierarchy.load("vrd")
        self._graphs = [random_graph(seed, 8, self.vocabulary) for seed in range(100)]

    def answer(self, requests: Iterable[Request]) -> Iterator[SceneGraph]:
        for number, _ in enumerate(requests):
            yield self._graphs[number % len(self._graphs)]


def _predict(predictor: object, *arguments: object) -> Cost:
    """The command with this model. Its CPU time includes that of the processes that draw."""
    logging.basicConfig(filename=os.devnull, force=True)  # A line a photo would bury the tables.
    start, cpu = time.perf_counter(), _cpu_seconds()
    with (
        patch("hier_sgg.inference.SceneGraphPredictor", return_value=predictor),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        try:
            status = main(["predict", *map(str, arguments)])
        except SystemExit as error:
            raise JobFailed(str(error)) from None
    if status:
        raise JobFailed("an image gave no graph")
    return Cost(time.perf_counter() - start, _cpu_seconds() - cpu, peak_mib())


def _torchrun(processes: int, *arguments: object) -> Cost:
    """From start to exit. The memory is that of the largest process."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        address = ["--master-addr", "127.0.0.1", "--master-port", listener.getsockname()[1]]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", processes]
    call = [*launcher, *address, "--no-python", "hier-sgg", *arguments]
    start, cpu = time.perf_counter(), _cpu_seconds()
    if (done := subprocess.run(list(map(str, call)), capture_output=True, text=True)).returncode:
        raise JobFailed(done.stderr.strip())
    peak = peak_mib(resource.RUSAGE_CHILDREN)
    return Cost(time.perf_counter() - start, _cpu_seconds() - cpu, peak)


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _write_names(count: int, folder: Path) -> None:
    for number in range(count):
        path = folder / f"{number // _FOLDER:03d}" / f"IMG_{number:07d}.jpg"
        if number % _FOLDER:
            path.hardlink_to(path.with_name(f"IMG_{number - number % _FOLDER:07d}.jpg"))
        else:
            path.parent.mkdir(parents=True)
            Image.new("RGB", (8, 8)).save(path)
