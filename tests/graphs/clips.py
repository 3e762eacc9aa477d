"""Clips of coloured boxes, and what a model might score in them."""

from itertools import permutations

import av
import numpy as np

from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary

NAMES = Vocabulary(("person", "horse", "shirt", "jacket"), ("riding", "near"))
HIERARCHY = Hierarchy({"on": ["riding"], "by": ["near"]}, NAMES.predicates)
RED, GREEN, BLUE = (200, 30, 30), (30, 200, 30), (30, 30, 200)
SIZE = {"width": 320, "height": 240}


def box(x, y=80):
    return [x, y, x + 40, y + 80]


def objects(*items, **fields):
    """From (label, box[, score])."""
    labels = [NAMES.object_index.get(item[0], -1) for item in items]
    boxes, scores = [item[1] for item in items], [(*item, 0.9)[2] for item in items]
    return SceneGraph.build(NAMES, "clip.mp4", boxes, labels, scores=scores, **SIZE | fields)


def candidates(graph, *relations):
    """From (subject, predicate, object, probability). All else is unlikely."""
    pairs = [*permutations(range(len(graph.labels)), 2)]
    scores = np.full((len(pairs), 2), 1e-5, np.float32)
    for a, predicate, b, chance in relations:
        scores[pairs.index((a, b)), NAMES.predicate_index[predicate]] = chance
    return Candidates(graph, np.array(pairs, np.int64).reshape(-1, 2), scores)


def paint(*patches, background=None):
    """A frame from (colour, box)."""
    pixels = np.full((240, 320, 3), 128, np.uint8) if background is None else background.copy()
    for color, (x1, y1, x2, y2) in patches:
        pixels[y1:y2, max(x1, 0) : max(x2, 0)] = color
    return pixels


def write_clip(path, frames, times):
    """Each frame shows from its time, in seconds."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mpeg4", 1000, bit_rate=10**9, **SIZE)
        for pixels, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = round(1000 * time)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path
