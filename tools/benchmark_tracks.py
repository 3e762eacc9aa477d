"""Measure tracks and events: IDF1 on a clip, events on pans over photos, and tracking's time."""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.images import read_image
from hier_sgg.annotations.video import Video
from hier_sgg.errors import exit_on_bad_input
from hier_sgg.graphs import Clip, choose_relations, find_events
from hier_sgg.structures import SceneGraph, box_iou

SAME_OBJECT = 0.5  # IoU.
PAN_FRAMES, PAN_VIEW, PAN_SIDE = 8, 0.85, 640  # The view is a share of the photo's sides.
Scored = tuple[int, float, np.ndarray, tuple[Any, ...], dict[str, Any]]


def idf1(truth: Iterable[SceneGraph], predicted: Iterable[SceneGraph]) -> float:
    """Ristani et al., 2016: the F1 of boxes, once true and predicted tracks are paired one to one.

    It counts the predicted frames, and in them the classes that the truth has.
    """
    true_frames = {graph.frame: graph for graph in truth}
    classes = list({name for graph in true_frames.values() for name in graph.label_names})
    hits: Counter[tuple[Any, Any]] = Counter()
    boxes = 0
    for graph in predicted:
        graph = graph.select_objects(np.isin(graph.label_names, classes))
        boxes += len(graph.boxes)
        if true := true_frames.get(graph.frame):
            boxes += len(true.boxes)
            close = box_iou(true.boxes[:, None], graph.boxes[None]) >= SAME_OBJECT
            hits.update((true.tracks[a], graph.tracks[b]) for a, b in np.argwhere(close))
    true_tracks, own_tracks = ({pair[side] for pair in hits} for side in (0, 1))
    table = np.array([[hits[a, b] for b in own_tracks] for a in true_tracks], ndmin=2)
    return 200 * table[linear_sum_assignment(table, maximize=True)].sum() / boxes


def write_pan(photo: Path, path: Path) -> Path:
    """A frame a second, from the photo's left edge to its right."""
    image = Image.fromarray(read_image(photo))
    size = [2 * round(side * PAN_SIDE / max(image.size) / 2) for side in image.size]
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", 1, width=size[0], height=size[1])
        for left in np.linspace(0, 1 - PAN_VIEW, PAN_FRAMES):
            shares = left, (1 - PAN_VIEW) / 2, left + PAN_VIEW, (1 + PAN_VIEW) / 2
            view = image.resize(size, box=tuple(np.multiply(shares, 2 * image.size)))
            file.mux(stream.encode(av.VideoFrame.from_image(view)))
        file.mux(stream.encode())
    return path


def count_events(graphs: list[SceneGraph]) -> Counter[str]:
    """How many relations a pan has, and how many of them are one event, or one from end to end.

    Two tracks are one thing if they have one name and lie on the same part of the photo, so a
    relation that is handed from one track to another counts as broken.
    """
    assert graphs[0].width is not None
    step = graphs[0].width * (1 / PAN_VIEW - 1) / (PAN_FRAMES - 1)
    sightings = defaultdict(list)
    for frame, graph in enumerate(graphs):
        on_photo = graph.boxes + frame * step * np.array([1, 0, 1, 0])
        for track, label, box in zip(graph.tracks, graph.label_names, on_photo, strict=True):
            sightings[track, label].append(box)
    places = {key: np.median(boxes, 0) for key, boxes in sightings.items()}

    def thing(end: Any) -> tuple[int | None, str]:
        place = places[end.track, end.label]
        alike = (key for key in places if key[1] == end.label)
        return next(key for key in alike if box_iou(places[key], place) >= SAME_OBJECT)

    stretches = defaultdict(list)
    for event in find_events(graphs):
        relation = thing(event.subject), event.predicate, thing(event.object)
        stretches[relation].append((event.start, event.end))
    whole = [(0, graphs[-1].extras["time"])]
    return Counter(
        relations=len(stretches),
        single=sum(len(own) == 1 for own in stretches.values()),
        first=sum(min(own)[0] == 0 for own in stretches.values()),
        whole=sum(own == whole for own in stretches.values()),
    )


def score_frames(predictor: Callable[..., SceneGraph], path: Path) -> tuple[list[Scored], float]:
    """Each frame with what the model scored in it, and the CPU seconds that this took."""
    frames, seconds = [], 0.0

    def note(*arguments: Any, **options: Any) -> SceneGraph:
        frames.append((number, moment, photo.pixels, arguments, options))
        return choose_relations(*arguments, **options)

    for number, moment, photo in list(Video(path).frames(1)):  # noqa: B007
        start = time.process_time()
        predictor(photo, choose=note)
        seconds += time.process_time() - start
    return frames, seconds


def follow(frames: list[Scored]) -> tuple[list[SceneGraph], float]:
    """The frames' graphs, and the CPU seconds that tracks and events add to choosing them."""
    clip, graphs, start = Clip(), [], time.process_time()
    for number, moment, pixels, arguments, options in frames:
        graph = clip.choose(moment, pixels, *arguments, **options)
        graphs.append(replace(graph, frame=number, extras={"time": moment}))
    list(find_events(graphs))
    middle = time.process_time()
    for *_, arguments, options in frames:
        choose_relations(*arguments, **options)
    return graphs, (middle - start) - (time.process_time() - middle)


def report_tracks(truth: Any, frames: list[Scored], model_seconds: float) -> None:
    rate = round(1 / frames[1][1])
    starts = [idf1(truth, follow(frames[start::rate])[0]) for start in range(rate)]
    graphs, seconds = follow(frames)
    print(f"IDF1 at every frame: {idf1(truth, graphs):.1f}")
    print(f"IDF1 at a frame a second: {starts[0]:.1f}; from each start, {np.mean(starts):.1f}")
    each = 1000 / len(frames)
    print(f"CPU ms a frame: tracking {seconds * each:.1f}, model {model_seconds * each:.0f}")


def report_events(pans: Iterable[list[Scored]]) -> None:
    n = sum((count_events(follow(frames)[0]) for frames in pans), Counter())
    print(f"Relations that are one event: {n['single']} of {n['relations']}")
    print(f"Relations of the first frame that last to the end: {n['whole']} of {n['first']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", help="the true tracks of one video, such as MOT text")
    parser.add_argument("--photos", type=Path, help="a folder of JPEG photos to pan over")
    parser.add_argument("--count", type=int, default=10, help="how many of those photos")
    parser.add_argument("--weights")
    args = parser.parse_args()

    from hier_sgg.inference import SceneGraphPredictor

    score = partial(score_frames, SceneGraphPredictor(args.weights))
    if args.tracks:
        truth = open_dataset(args.tracks)
        report_tracks(truth, *score(truth.image_path(0)))
    if args.photos:
        with tempfile.TemporaryDirectory() as folder:
            photos = sorted(args.photos.glob("*.jpg"))[: args.count]
            report_events(score(write_pan(photo, Path(folder, "pan.mp4")))[0] for photo in photos)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
