"""`hier-sgg predict`."""

import argparse
import gc
import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Console
from rich.progress import Progress

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.images import read_ahead
from hier_sgg.annotations.panoptic import with_masks
from hier_sgg.annotations.video import USUAL_RATE, is_video
from hier_sgg.errors import INTERRUPTED, InputError
from hier_sgg.files import add_force_option, writing_as
from hier_sgg.graphs.events import in_order
from hier_sgg.metrics.runs import PREDICTIONS_FILE
from hier_sgg.structures import SceneGraph
from hier_sgg.structures.jsonl import find_fault
from hier_sgg.visualization.film import check_film_path
from hier_sgg.visualization.picture import PICTURES

from .model_options import add_model_options
from .predict_files import find_files
from .predict_inputs import Job, every_nth, read_files, read_given
from .predict_outputs import FEATURES, Outputs
from .recognition import predict_results

if TYPE_CHECKING:
    from hier_sgg.inference import SceneGraphPredictor

logger = logging.getLogger(__name__)

EXAMPLE = Path(str(resources.files("hier_sgg") / "pretrained" / "example.jpg"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    inputs = "images, videos, or folders of them (default: an example photo)"
    add("inputs", nargs="*", type=Path, metavar="INPUT", help=inputs)
    add_model_options(parser)
    output = "the folder for the results (default: %(default)s)"
    add("--output", type=Path, default=Path("output/predict"), metavar="DIR", help=output)
    add(
        "--boxes", type=Path, metavar="FILE", help="annotations or detections that give the objects"
    )
    detector = "a transformers detector that finds the objects: a name on the hub, or a folder"
    add("--detector", metavar="NAME_OR_FOLDER", help=detector)
    add("--images", metavar="DIR", help="where the images of --boxes are")
    add("--every", type=int, metavar="N", help="use every Nth video frame (default: one a second)")
    film = "also write the video with its graph drawn over it (default: among the pictures)"
    add("--video-out", nargs="?", type=Path, const=True, default=False, metavar="FILE", help=film)
    add("--top-k", type=int, metavar="N", help="the most relations for an image (default: 20)")
    add("--min-score", type=float, metavar="S", help="lowest score; 0 gives the plain ranked list")
    add("--confidence", type=float, metavar="C", help="step back so that this share is right")
    tau = "favour rare predicates: 0 not at all, 0.3 clearly (default: the model's own)"
    add("--logit-adjustment", type=float, metavar="T", help=tau)
    add("--features", action="store_true", default=None, help="also save features, as .npz")
    add("--device", metavar="D", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    precisions = "auto", "float32", "bfloat16"
    add("--precision", choices=precisions, help="auto is the fastest, and float32 the most exact")
    add("--no-draw", action="store_true", help="write no pictures and no viewer")
    add("--json", action="store_true", help="print one JSON object")
    add_force_option(parser)


def run(args: argparse.Namespace) -> int:
    _check(args)
    failed: list[str] = []
    last, interrupted = None, False
    with (
        writing_as(
            "predict", force=args.force, folder=args.output, recognise=predict_results(args.output)
        ),
        Outputs(
            args.output, draw=not args.no_draw, features=bool(args.features), film=args.video_out
        ) as outputs,
    ):
        predictor, jobs, total = _prepare(args, outputs)
        outputs.hierarchy = predictor.hierarchy
        try:
            last = _save(_graphs(predictor, read_ahead(jobs), total, failed), outputs)
        except KeyboardInterrupt:
            if not outputs.count:
                raise
            interrupted = True
            logger.warning("Stopped. The graphs so far are kept.")
    if not outputs.count:  # An earlier run stays as it is.
        raise InputError("no image gave a graph")
    _report(args, outputs, failed, last if outputs.count == 1 and not failed else None)
    return INTERRUPTED if interrupted else int(bool(failed))


def _prepare(
    args: argparse.Namespace, outputs: Outputs
) -> tuple["SceneGraphPredictor", Iterator[Job], int]:
    """The model, its jobs, and the number of inputs. Those are found first, as that fails fast."""
    if args.boxes:
        dataset = with_masks(every_nth(open_dataset(args.boxes, args.images), args.every))
        frames = np.flatnonzero(dataset.frames() >= 0).tolist()
        rows = {dataset.file_name(row): row for row in frames}
        _expect(map(dataset.image_path, rows.values()), args, outputs)
        predictor = _load(args)
        jobs = read_given(dataset, predictor.shorter_side, predictor.reads_pixels, not args.no_draw)
        return predictor, jobs, len(dataset)
    files = find_files(args.inputs or [EXAMPLE])
    _expect((file.path for file in files), args, outputs)
    predictor = _load(args)
    if predictor.needs_boxes:
        raise InputError(
            "this model finds no objects of its own, so it needs --boxes or --detector"
        )
    return predictor, read_files(files, args.every, predictor.shorter_side), len(files)


def _expect(inputs: Iterable[Path], args: argparse.Namespace, outputs: Outputs) -> None:
    """Refuse what is wrong for the videos among the inputs."""
    if videos := list(filter(is_video, inputs)):
        outputs.expect_video()
    if args.video_out and not (videos := list(filter(os.path.isfile, videos))):
        raise InputError("--video-out needs a video, and none of the inputs is one")
    if isinstance(args.video_out, Path) and len(videos) > 1:
        raise InputError(f"there are {len(videos):,} videos, so give --video-out without a FILE")
    if isinstance(file := args.video_out, Path) and file.exists() and file.samefile(videos[0]):
        raise InputError(f"{file} is the input; choose another --video-out")


def _load(args: argparse.Namespace) -> "SceneGraphPredictor":
    gc.disable()  # The imports make no garbage, and searching them for it takes a second.
    try:
        import hier_sgg.config  # noqa: F401  It says what to install if Detectron2 is missing.
        from hier_sgg.inference import SceneGraphPredictor

        names = ["objects", "predicates", "detector", "top_k", "min_score", "confidence"]
        names += ["logit_adjustment", "device", "precision", "features"]
        options = {name: value for name in names if (value := getattr(args, name)) is not None}
        return SceneGraphPredictor(args.weights, **options)
    finally:
        gc.freeze()
        gc.enable()


def _check(args: argparse.Namespace) -> None:
    """Refuse what is wrong before a model is loaded."""
    if args.boxes and args.inputs:
        raise InputError("give either images or folders, or --boxes (and --images for its folder)")
    if args.boxes and args.detector:
        raise InputError("give either --boxes or --detector: both say where the objects come from")
    if args.images and not args.boxes:
        raise InputError("--images goes with --boxes; give the folder as an INPUT instead")
    if args.every is not None and args.every < 1:
        raise InputError(f"--every must be at least 1, not {args.every}")
    if isinstance(args.video_out, Path):
        if not (args.inputs or args.boxes):
            raise InputError("name the video first, as in `predict clip.mp4 --video-out`")
        check_film_path(args.video_out)
    if args.output.exists() and not args.output.is_dir():
        raise InputError(f"--output must be a folder, and {args.output} is a file")
    predictions = args.output / PREDICTIONS_FILE
    if args.boxes and predictions.exists() and predictions.samefile(args.boxes):
        raise InputError(f"{predictions} is the --boxes file; choose another --output")


def _save(graphs: Iterable[tuple[SceneGraph, Job]], outputs: Outputs) -> SceneGraph | None:
    """A graph is drawn while the model has the next image. Returns the last graph."""
    graph = None
    with ThreadPoolExecutor(1) as painter:
        drawing = painter.submit(lambda: None)
        for graph, job in graphs:
            outputs.write(graph)
            video = job.path if job.photo and is_video(job.path) else None
            before, drawing = drawing, painter.submit(outputs.draw, graph, job.photo, video)
            before.result()
        drawing.result()
    if outputs.films:
        outputs.films.finish()
    return graph


def _graphs(
    predictor: "SceneGraphPredictor", jobs: Iterable[Job], total: int, failed: list[str]
) -> Iterator[tuple[SceneGraph, Job]]:
    """Shows progress. A job that gives no graph is named, and added to `failed`."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Predicting", total=total)
        for job in jobs:
            try:
                graph = _predict(predictor, job)
            except InputError as error:
                bar.stop()  # The message gets a line of its own.
                logger.error("error: %s", error if job.error else f"{job.path}: {error}")
                bar.start()
                failed.append(job.name)
                continue
            bar.update(task, completed=job.done)
            if bar.disable:
                frame = "" if job.frame is None else f", frame {job.frame}"
                logger.info("%3d%% %s%s", 100 * job.done // total, job.name, frame)
            yield graph, job


def _predict(predictor: "SceneGraphPredictor", job: Job) -> SceneGraph:
    from hier_sgg.inference.video import predict_frame

    if job.error:
        raise job.error
    if job.clip is None:
        graph = predictor(job.photo, job.objects)
    else:  # Without its video, a record may have no time. Tracks can do with a rough one.
        time = (job.frame or 0) / USUAL_RATE if job.time is None else job.time
        graph = predict_frame(predictor, job.clip, time, job.photo, job.objects)
    if fault := find_fault(graph):
        raise InputError(fault)
    extras = graph.extras if job.time is None else graph.extras | {"time": job.time}
    return replace(graph, file_name=job.name, frame=job.frame, extras=extras)


def _report(
    args: argparse.Namespace, outputs: Outputs, failed: list[str], only: SceneGraph | None
) -> None:
    """A single image's sentences, or video's events, have the standard output to themselves."""
    paths = {"predictions": args.output / PREDICTIONS_FILE}
    if outputs.events.is_written:
        paths["events"] = outputs.events.path
    if outputs.films and (films := outputs.films.paths):
        paths["video"] = films[0] if len(films) == 1 else args.output / PICTURES
    if args.features:
        paths["features"] = args.output / FEATURES
    if outputs.viewer is not None:
        paths |= {"pictures": args.output / PICTURES, "viewer": outputs.viewer.path}
    if args.json:
        print(json.dumps({"graphs": outputs.count, "failed": failed, **paths}, default=str))
        return
    if (events := outputs.events.of_only_input) is not None:
        for event in in_order(events):
            print(event)
        counts = f"Frames: {outputs.count:,}, events: {len(events):,}"
    elif only is not None:
        for sentence in only.to_sentences():
            print(sentence)
        counts = f"Objects: {len(only.labels):,}, relations: {len(only.pairs):,}"
    else:
        counts = f"Graphs: {outputs.count:,}" + (f", failed: {len(failed):,}" if failed else "")
    lines = [counts, *(f"{name.capitalize()}: {path}" for name, path in paths.items())]
    print(*lines, sep="\n", file=sys.stderr if only or events is not None else sys.stdout)
