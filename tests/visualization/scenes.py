"""Graphs and videos for the tests of pictures."""

import av
import numpy as np

from hier_sgg.structures import SceneGraph, Vocabulary

AWKWARD_NAMES = ["<script>", "</script>", "$x_$", '"a"->b', "<!--", "&amp;", "ложка"]


def scene(objects, relations=(), file_name="a.jpg", **fields):
    """From (label, box[, score]) and (subject, predicate, object[, score]) tuples."""
    vocabulary = Vocabulary(
        tuple(dict.fromkeys(item[0] for item in objects)),
        tuple(dict.fromkeys(item[1] for item in relations)),
    )
    return SceneGraph.build(
        vocabulary,
        file_name,
        [item[1] for item in objects],
        [vocabulary.object_index[item[0]] for item in objects],
        [(item[0], item[2], vocabulary.predicate_index[item[1]]) for item in relations],
        scores=[(*item, 1)[2] for item in objects],
        predicate_scores=[(*item, 1)[3] for item in relations],
        **fields,
    )


def random_scene(seed):
    """Up to 30 objects, often tiny and heaped in one spot, on a photo of any shape."""
    rng = np.random.default_rng(seed)
    size = np.array([(640, 480), (96, 96), (3000, 200), (150, 2000), (480, 640)][seed % 5])
    count = rng.integers(1, 31)
    corners = size * (rng.random(2) + rng.choice([0.02, 0.3, 1]) * rng.random((count, 2))) % size
    ends = np.minimum(corners + size * rng.random((count, 2)) ** rng.choice([1, 6]) + 1, size)
    labels = rng.choice(["person", "tv", "traffic light", "very " * 20 + "long"], count).tolist()
    predicates = ["on", "next to", "standing in front of", "much " * 20 + "longer"]
    relations = [
        (rng.integers(count), str(rng.choice(predicates)), rng.integers(count))
        for _ in range(rng.integers(1, 60))
    ]
    objects = list(zip(labels, np.hstack([corners, ends]), strict=True))
    return scene(objects, relations, width=int(size[0]), height=int(size[1]))


def noisy_prediction(truth, seed=0):
    """As F-Net's: 200 boxes, most of them copies, and 300 relations, most of them weak."""
    rng = np.random.default_rng(seed)
    count, kinds = len(truth.labels), len(truth.vocabulary.predicates)
    source = np.concatenate([np.arange(count), rng.integers(count, size=200 - count)])
    exact, stray = np.arange(200) < count, np.arange(200) >= 170
    sides = np.tile(truth.boxes[:, 2:] - truth.boxes[:, :2], 2)[source]
    jitter = rng.uniform(-1, 1, (200, 4)) * np.where(stray, 0.45, 0.09)[:, None]
    boxes = truth.boxes[source] + sides * jitter * ~exact[:, None]
    guesses = rng.integers(len(truth.vocabulary.objects), size=200)
    scores = np.where(exact, rng.uniform(0.8, 1, 200), rng.uniform(0.1, 0.8, 200))

    picks = rng.integers(len(truth.pairs), size=200)
    copies = [
        [rng.choice(np.flatnonzero(source == end)) for end in truth.pairs[pick]] for pick in picks
    ]
    pairs = np.vstack([truth.pairs, copies, rng.integers(200, size=(100, 2))])
    predicates = [truth.predicates, truth.predicates[picks[:100]], rng.integers(kinds, size=200)]
    chances = [rng.uniform(0.5, 0.9, len(truth.pairs) + 100), rng.uniform(0, 0.08, 200)]
    return SceneGraph.build(
        truth.vocabulary,
        truth.file_name,
        boxes,
        np.where(stray, guesses, truth.labels[source]),
        np.column_stack([pairs, np.concatenate(predicates)]),
        scores=np.where(stray, scores / 10, scores),
        predicate_scores=np.concatenate(chances),
        width=truth.width,
        height=truth.height,
    )


def write_video(path):
    """25 frames of 96×48 at 10 a second: red at the top left, and a grey that tells the frame."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", 10, width=96, height=48, bit_rate=10**6)
        for number in range(25):
            pixels = np.full((48, 96, 3), 10 * number + 5, np.uint8)
            pixels[:16, :16] = 255, 0, 0
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        video.mux(stream.encode())
    return path


def frame_number(pixels):
    return round((pixels[-8:, -8:].mean() - 4) / 10)
