"""`hier-sgg predict`, `SceneGraphPredictor` and `hier-sgg export`."""

import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from hier_sgg.annotations.images import image_size
from hier_sgg.inference import SceneGraphPredictor

from .flops import count_gflops
from .inputs import Bench, made_up_words, random_graph
from .measure import Cost, Job, command, once, repeated


def predict(bench: Bench) -> Iterator[Job]:
    yield from _commands(bench)
    yield from _calls(bench)


def _commands(bench: Bench) -> Iterator[Job]:
    model = ["--weights", bench.weights] * bool(bench.weights)

    def run(source: Path, *more: str) -> Cost:
        output = tempfile.mkdtemp(dir=bench.folder)
        return command("predict", source, "--output", output, "--every", 1, *model, *more)

    huge = (800, 600) if bench.smoke else (6000, 4000)
    # The first job fills the cache for the others, and does any downloading.
    yield Job("`predict`, one photo, with an empty cache", lambda _: run(bench.photos(1)))
    yield Job("`predict`, one photo", lambda _: run(bench.photos(1)))
    yield Job("`predict`, 24 megapixels", lambda _: run(bench.photos(1, huge)))
    yield Job("`predict`, a folder", lambda n: run(bench.photos(n)), bench.images(500), "photos")
    yield Job("`predict`, 720p video", lambda n: run(bench.video(n)), bench.images(30), "frames")
    if bench.may_download:
        detr = "--detector", "facebook/detr-resnet-50"
        name = "`predict --detector`, DETR-R50"
        yield Job(name, lambda n: run(bench.photos(n), *detr), bench.images(100), "photos")
        yield Job(
            "`export`", lambda _: command("export", "--output", bench.folder / "m.onnx", *model)
        )


def _calls(bench: Bench) -> Iterator[Job]:
    def call(objects: int = 0, **options: Any) -> Cost:
        path, given = bench.photos(1) / "0.jpg", None
        predictor = SceneGraphPredictor(bench.weights, **options)
        if objects:
            given = random_graph(0, objects, predictor.vocabulary, image_size(path))
        cost = repeated(partial(predictor, path, given))
        if options.get("precision") == "float32":  # Only PyTorch's products can be counted.
            cost.gflops = count_gflops(partial(predictor, path, given))
        return cost

    def many(count: int, threads: int = 0, busy_loops: int = 0) -> Cost:
        paths = sorted(bench.photos(count).iterdir())
        predictor = SceneGraphPredictor(bench.weights)
        predictor(paths[0])
        with _busy(busy_loops), ThreadPoolExecutor(threads or 1) as pool:
            graphs = partial(pool.map, predictor) if threads else predictor.batch
            return once(lambda: deque(graphs(paths), maxlen=0))

    def in_words(count: int) -> Cost:
        path, words = bench.photos(1) / "0.jpg", made_up_words("predicates", count)
        start = once(lambda: SceneGraphPredictor(bench.weights, predicates=words))
        cost = repeated(partial(SceneGraphPredictor(bench.weights, predicates=words), path))
        cost.facts["loading, s"] = start.seconds
        return cost

    yield Job("A call", lambda _: call())
    for key, value in ("precision", "float32"), ("features", True), ("confidence", 0.5):
        options: dict[str, Any] = {key: value}
        yield Job(f"A call, `{key}={value!r}`", partial(call, **options), (0,))
    yield Job("A call, given boxes", call, bench.objects, "objects")
    if bench.may_download:
        yield Job("A call in other words", in_words, bench.words, "predicates")
    sizes, cores = bench.images(25)[-1:], len(os.sched_getaffinity(0))
    yield Job("`batch`", many, sizes, "photos")
    yield Job(
        "`batch`, beside a busy loop a core", partial(many, busy_loops=cores), sizes, "photos"
    )
    yield Job("Four threads that share a predictor", partial(many, threads=4), sizes, "photos")


@contextmanager
def _busy(loops: int) -> Iterator[None]:
    """Processes that want a whole core each. They also end if this one is killed."""
    code = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**5))"
    with ExitStack() as stack:
        for _ in range(loops):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", code])).kill)
        yield
