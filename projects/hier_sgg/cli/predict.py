"""`hier-sgg predict`."""

import argparse
import gc
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress

from hier_sgg.errors import INTERRUPTED, InputError, at_least_one
from hier_sgg.files import add_force_option, writing_as
from hier_sgg.graphs.events import in_order
from hier_sgg.metrics.runs import PREDICTIONS_FILE
from hier_sgg.visualization.film import check_film_path
from hier_sgg.visualization.picture import PICTURES

from .model_options import add_model_options
from .predict_inputs import Files, GivenBoxes, Inputs, Reading
from .predict_journal import fingerprint_of
from .predict_outputs import FEATURES, Outputs
from .predict_pipeline import Result, run_pipeline
from .predict_team import Team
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
    add("--resume", action="store_true", help="go on where the run in --output stopped")
    add("--json", action="store_true", help="print one JSON object")
    add_force_option(parser)


def run(args: argparse.Namespace) -> int:
    _check(args)
    with Team.from_environment() as team:
        if team.rank == 0:
            return _lead(args, team)
        inputs = _find_inputs(args)
        predictor, reading = _load(args, team)
        team.meet(fingerprint_of(args, predictor), inputs.keys)
        share = team.share_out(None)
        run_pipeline(predictor, inputs, share, reading, team, team.send)
        team.wait_for_all()
        return 0


def _lead(args: argparse.Namespace, team: Team) -> int:
    """The only process, or else the first. It writes all the results, and reports on them."""
    interrupted, recognise = False, predict_results(args.output)
    with ExitStack() as stack:
        stack.enter_context(
            writing_as("predict", force=args.force, folder=args.output, recognise=recognise)
        )
        options = {"features": bool(args.features), "film": args.video_out, "resume": args.resume}
        outputs = stack.enter_context(Outputs(args.output, draw=not args.no_draw, **options))
        inputs = _find_inputs(args)  # Before the model, as this fails fast.
        if inputs.videos:
            outputs.expect_video()
        predictor, reading = _load(args, team)
        team.meet(fingerprint := fingerprint_of(args, predictor), inputs.keys)
        to_do = outputs.start(fingerprint, predictor.hierarchy, inputs, reading)

        def save(own: Iterator[Result]) -> None:
            for result in _reported(team.merge(own, len(to_do)), len(inputs.keys), to_do):
                outputs.write(result)

        try:
            run_pipeline(predictor, inputs, team.share_out(to_do), reading, team, save)
            team.wait_for_all()
        except KeyboardInterrupt:
            if not outputs.count:
                raise
            interrupted = True
            logger.warning("Stopped. The graphs so far are kept, and --resume goes on from there.")
    if not outputs.count:  # An earlier run stays as it is.
        raise InputError("no image gave a graph")
    _report(args, outputs)
    return INTERRUPTED if interrupted else int(bool(outputs.failed))


def _find_inputs(args: argparse.Namespace) -> Inputs:
    """Also refuses a --video-out that does not suit them."""
    if args.boxes:
        inputs: Inputs = GivenBoxes(args.boxes, args.images, args.every)
    else:
        inputs = Files(args.inputs or [EXAMPLE], args.every)
    if args.video_out and not (videos := list(filter(os.path.isfile, inputs.videos))):
        raise InputError("--video-out needs a video, and none of the inputs is one")
    if isinstance(args.video_out, Path) and len(videos) > 1:
        raise InputError(f"there are {len(videos):,} videos, so give --video-out without a FILE")
    if isinstance(file := args.video_out, Path) and file.exists() and file.samefile(videos[0]):
        raise InputError(f"{file} is the input; choose another --video-out")
    return inputs


def _load(args: argparse.Namespace, team: Team) -> tuple["SceneGraphPredictor", Reading]:
    gc.disable()  # The imports make no garbage, and searching them for it takes a second.
    try:
        import hier_sgg.config  # noqa: F401  It says what to install if Detectron2 is missing.
        from hier_sgg.inference import SceneGraphPredictor

        names = ["objects", "predicates", "detector", "top_k", "min_score", "confidence"]
        names += ["logit_adjustment", "precision", "features"]
        options = {name: getattr(args, name) for name in names}
        options["device"] = team.own_device(args.device)
        options = {name: value for name, value in options.items() if value is not None}
        predictor = SceneGraphPredictor(args.weights, **options)
    finally:
        gc.freeze()
        gc.enable()
    if predictor.needs_boxes and not args.boxes:
        raise InputError(
            "this model finds no objects of its own, so it needs --boxes or --detector"
        )
    return predictor, Reading(predictor.shorter_side, predictor.reads_pixels, not args.no_draw)


def _check(args: argparse.Namespace) -> None:
    """Refuse what is wrong before a model is loaded."""
    if args.boxes and args.inputs:
        raise InputError("give either images or folders, or --boxes (and --images for its folder)")
    if args.boxes and args.detector:
        raise InputError("give either --boxes or --detector: both say where the objects come from")
    if args.images and not args.boxes:
        raise InputError("--images goes with --boxes; give the folder as an INPUT instead")
    if args.every is not None:
        at_least_one("--every", args.every)
    if isinstance(args.video_out, Path):
        if not (args.inputs or args.boxes):
            raise InputError("name the video first, as in `predict clip.mp4 --video-out`")
        check_film_path(args.video_out)
    if args.output.exists() and not args.output.is_dir():
        raise InputError(f"--output must be a folder, and {args.output} is a file")
    predictions = args.output / PREDICTIONS_FILE
    if args.boxes and predictions.exists() and predictions.samefile(args.boxes):
        raise InputError(f"{predictions} is the --boxes file; choose another --output")


def _reported(results: Iterator[Result], total: int, to_do: Sequence[int]) -> Iterator[Result]:
    """Shows the progress through `total` inputs, and names what gave no graph."""
    console, done = Console(stderr=True), total - len(to_do)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Predicting", total=total, completed=done)
        for result in results:
            job = result.job
            bar.update(task, completed=(reached := done + job.share))
            done += job.is_last
            if job.error:
                bar.stop()  # The message gets a line of its own.
                logger.error("error: %s", job.error)
                bar.start()
            elif bar.disable:
                frame = "" if job.frame is None else f", frame {job.frame}"
                logger.info("%3d%% %s%s", 100 * reached // total, job.name, frame)
            yield result


def _report(args: argparse.Namespace, outputs: Outputs) -> None:
    """A single image's sentences, or video's events, have the standard output to themselves."""
    paths, failed = {"predictions": args.output / PREDICTIONS_FILE}, outputs.failed
    only = outputs.last if outputs.count == 1 and not failed else None
    if outputs.events.extent is not None:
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
