"""Random test cases, and a short way to score them."""

from dataclasses import replace

import numpy as np

from hier_sgg.annotations import Dataset
from hier_sgg.metrics import PROTOCOLS, GroundTruth, Scorer
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary

VOCABULARY = Vocabulary(("man", "horse", "hat"), ("on", "ride", "wear", "has", "near"))
BOX_PROTOCOLS = [name for name, protocol in PROTOCOLS.items() if not protocol.instances]
INCLUSIVE = np.array([0, 0, 1, 1])
GROUPS = {"above": ["on", "ride"], "holds": ["wear", "has"], "beside": ["near"]}


def scored(truths, predictions, protocol="vg150", task="sgdet", diagnose=False, **context):
    """The `Result` for lists of graphs. A prediction of None is an image left out."""
    truth = GroundTruth(Dataset.from_graphs(truths, truths[0].vocabulary), **context)
    scorer = Scorer(truth, [protocol], task, diagnose=diagnose)
    for image, prediction in enumerate(predictions):
        if prediction is not None:
            scorer.add(image, prediction)
    (result,) = scorer.results().values()
    return result


def row_of_boxes(labels, relations, scores=None, name="a.jpg", vocabulary=VOCABULARY, boxes=None):
    """A graph from names. By default, its objects stand side by side."""
    return SceneGraph.build(
        vocabulary,
        name,
        boxes or [[20 * i, 0, 20 * i + 10, 10] for i in range(len(labels))],
        [vocabulary.object_index[label] for label in labels],
        [(s, o, vocabulary.predicate_index[p]) for s, p, o in relations],
        predicate_scores=scores,
    )


def random_boxes(rng, count):
    """On a coarse grid, so that boxes repeat and IoUs land exactly on the thresholds."""
    corners = rng.integers(0, 2, (count, 2))
    return 10.0 * np.hstack([corners, corners + rng.integers(2, 6, (count, 2))])


def random_image(rng, task="sgdet", name="a.jpg"):
    """(truth, candidates), with tied scores, self-pairs, repeated rows and empty graphs."""
    count, rows = rng.integers(1, 6), rng.integers(0, 9)
    relations = np.column_stack([rng.integers(0, count, (rows, 2)), rng.integers(0, 4, rows)])
    labels = rng.choice(3, count, p=[0.7, 0.2, 0.1])
    truth = objects = SceneGraph.build(
        VOCABULARY, name, random_boxes(rng, count), labels, relations
    )
    if task == "sgdet":
        count = rng.integers(0, 9)
        boxes = np.vstack([truth.boxes, random_boxes(rng, 4)], dtype=np.float32)
        objects = replace(objects, boxes=rng.choice(boxes, count))
    if task != "predcls":
        scores = rng.choice([0.25, 0.5, 0.7, 1], count).astype(np.float32)
        objects = replace(objects, labels=rng.choice(3, count, p=[0.7, 0.2, 0.1]), scores=scores)
    pairs = rng.permutation(np.argwhere(rng.random((count, count)) < 0.8))
    scores = (rng.integers(0, 12, (len(pairs), 5)) / 16).astype(np.float32)
    return truth, Candidates(objects.select_relations(slice(0)), pairs, scores)


def random_images(seed, count, task="sgdet"):
    rng = np.random.default_rng(seed)
    images = [random_image(rng, task, f"{i}.jpg") for i in range(count)]
    return [truth for truth, _ in images], [candidates for _, candidates in images]


def every_triplet(candidates):
    """The graph that holds the whole table."""
    pairs, width = candidates.scores.shape
    return replace(
        candidates.objects,
        pairs=candidates.pairs.repeat(width, axis=0),
        predicates=np.tile(np.arange(width), pairs),
        predicate_scores=candidates.scores.ravel(),
    )
