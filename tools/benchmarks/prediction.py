"""`hier-sgg predict` and `SceneGraphPredictor`."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hier_sgg.annotations.images import image_size
from hier_sgg.inference import SceneGraphPredictor

from .flops import count_gflops
from .inputs import Bench, random_graph
from .measure import Cost, Job, command, repeated


def predict(bench: Bench) -> Iterator[Job]:
    options = ["--weights", bench.weights] * bool(bench.weights)

    def call(objects: int | None) -> Cost:
        path, given = bench.photos(1) / "0.jpg", None
        predictor = SceneGraphPredictor(bench.weights)
        if objects:
            given = random_graph(0, objects, predictor.vocabulary, image_size(path))
        cost = repeated(partial(predictor, path, given))
        cost.gflops = count_gflops(partial(predictor, path, given))
        return cost

    def run(source: Path, *more: str) -> Cost:
        output = tempfile.mkdtemp(dir=bench.folder)
        return command("predict", source, "--output", output, "--every", 1, *options, *more)

    huge = (800, 600) if bench.smoke else (6000, 4000)
    # The first job does any downloading before its clock starts.
    yield Job("`SceneGraphPredictor`, one photo", lambda _: call(None))
    yield Job("`SceneGraphPredictor`, given boxes", call, bench.objects, "objects")
    yield Job("`predict`, cold start to first result", lambda _: run(bench.photos(1)))
    yield Job("`predict`, 24 megapixels", lambda _: run(bench.photos(1, huge)))
    yield Job("`predict`, a folder", lambda n: run(bench.photos(n)), bench.images(500), "photos")
    if not bench.smoke:  # It is a download.
        detr = "--detector", "facebook/detr-resnet-50"
        name = "`predict --detector`, DETR-R50"
        yield Job(name, lambda n: run(bench.photos(n), *detr), bench.images(100), "photos")
    yield Job("`predict`, 720p video", lambda n: run(bench.video(n)), bench.images(30), "frames")
