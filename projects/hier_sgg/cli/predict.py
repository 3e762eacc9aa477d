"""`hier-sgg predict`."""

import argparse
import logging
import os
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.progress import track

from hier_sgg.annotations import open_dataset, read_image
from hier_sgg.annotations.images import SUFFIXES
from hier_sgg.errors import InputError
from hier_sgg.structures import JsonlWriter, SceneGraph

logger = logging.getLogger(__name__)

Job = tuple[str, Path, SceneGraph | None]  # An image's name, its file, and any given objects.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", type=Path, metavar="INPUT", help="images, or folders of them")
    add("--weights", metavar="W", help="a .safetensors model, or the folder of its run")
    add("--output", type=Path, default=Path("output/predict"), metavar="DIR")
    add("--boxes", type=Path, metavar="FILE", help="JSON Lines that names images and their objects")
    add("--images", metavar="DIR", help="where the images of --boxes are")
    add("--top-k", type=int, metavar="N", help="the most relations for an image (default: 20)")
    add("--min-score", type=float, metavar="S", help="lowest score (default: a tenth of the best)")
    add("--confidence", type=float, metavar="C", help="step back to the parent below this chance")
    add("--no-draw", action="store_true", help="write no pictures")


def run(args: argparse.Namespace) -> int:
    if bool(args.inputs) == bool(args.boxes):
        raise InputError("give either images or folders, or --boxes (and --images for its folder)")
    predictions, pictures = args.output / "predictions.jsonl", args.output / "visualizations"
    jobs = _given(args.boxes, args.images) if args.boxes else _found(args.inputs, pictures)
    if args.boxes and predictions.exists() and predictions.samefile(args.boxes):
        raise InputError(f"{predictions} is the --boxes file; choose another --output")

    import hier_sgg.config  # noqa: F401  It says what to install if Detectron2 is missing.
    from hier_sgg.engine import SceneGraphPredictor
    from hier_sgg.visualization import save_picture

    options = {name: getattr(args, name) for name in ("top_k", "min_score", "confidence")}
    predictor = SceneGraphPredictor(
        args.weights, **{k: v for k, v in options.items() if v is not None}
    )
    if predictor.model.task != "sgdet" and not args.boxes:
        raise InputError(f"this model was trained for {predictor.model.task}, so it needs --boxes")
    failures = 0
    with JsonlWriter(predictions, predictor.vocabulary) as writer:
        for name, path, objects in track(jobs, "Predicting", console=Console(stderr=True)):
            try:
                wanted = predictor.reads_pixels or (path.exists() and not args.no_draw)
                image = read_image(path, objects.size if objects else None) if wanted else None
                graph = replace(predictor(image, objects), file_name=name)
            except InputError as error:
                logger.error(
                    f"error: {error}" if str(path) in str(error) else f"error: {path}: {error}"
                )
                failures += 1
                continue
            writer.write(graph)
            if not args.no_draw:
                save_picture(graph, image, pictures, hierarchy=predictor.hierarchy)
        if failures == len(jobs):  # An earlier file stays as it is.
            raise InputError("no image gave a graph")
    print(f"Graphs of {len(jobs) - failures} of {len(jobs)} images: {predictions}")
    if not args.no_draw:
        print(f"Pictures: {pictures}")
    return int(failures > 0)


def _given(boxes: Path, images: str | None) -> list[Job]:
    dataset = open_dataset(boxes, images)
    return [(graph.file_name, dataset.image_path(i), graph) for i, graph in enumerate(dataset)]


def _found(inputs: list[Path], pictures: Path) -> list[Job]:
    """Each image once, named by its path below the inputs' common folder."""
    inputs, pictures = [Path(os.path.abspath(x)) for x in inputs], Path(os.path.abspath(pictures))
    paths = []
    for path in inputs:
        if not path.is_dir():
            paths.append(path)
            continue
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() in SUFFIXES and not hidden and pictures not in file.parents:
                paths.append(file)
    if not paths:
        raise InputError(f"there are no images ({', '.join(SUFFIXES)}) in {inputs[0]}")
    common = os.path.commonpath([path if path.is_dir() else path.parent for path in inputs])
    return [(path.relative_to(common).as_posix(), path, None) for path in dict.fromkeys(paths)]
