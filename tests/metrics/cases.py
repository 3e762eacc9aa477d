"""Random and golden test cases, and a short way to score them."""

import json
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


class Golden:
    """Synthetic images, and what Scene-Graph-Benchmark and FactorizableNet return for them."""

    vocabulary = Vocabulary([f"c{i}" for i in range(1, 151)], [f"p{i}" for i in range(1, 51)])

    def __init__(self, real_data):
        self.arrays = dict(np.load(real_data / "golden" / "inputs.npz", allow_pickle=False))
        self.expected = json.loads((real_data / "golden" / "results.json").read_text())
        self.zero_shot = [
            (f"c{s}", f"p{p}", f"c{o}") for s, o, p in self.arrays["zeroshot_triplets"]
        ]
        columns = self._split("gt_box", "gt_boxes", "gt_labels") + self._split("gt_rel", "gt_rels")
        self.truths = [
            SceneGraph.build(
                self.vocabulary, f"{i}.jpg", boxes + INCLUSIVE, labels - 1, rows - [0, 0, 1]
            )
            for i, (boxes, labels, rows) in enumerate(zip(*columns, strict=True))
        ]

    def candidates(self, task, emptied=False):
        if task == "sgdet":
            objects = self._split("sgdet_box", "sgdet_boxes", "sgdet_labels", "sgdet_scores")
        else:
            objects = self._split("gt_box", "gt_boxes", "sgcls_labels", "sgcls_scores")
        prefix = "sgdet" if task == "sgdet" else "gtbox"
        tables = self._split(f"{prefix}_pair", f"{prefix}_pairs", f"{prefix}_pair_scores")
        for i, (boxes, labels, scores, pairs, table) in enumerate(
            zip(*objects, *tables, strict=True)
        ):
            graph = SceneGraph.build(
                self.vocabulary, f"{i}.jpg", boxes + INCLUSIVE, labels - 1, scores=scores
            )
            if task == "predcls":
                graph = self.truths[i].select_relations(slice(0))
            kept = 0 if emptied and i in self.arrays["emptied_images"] else None
            yield Candidates(graph, pairs[:kept], table[:kept, 1:])

    def _split(self, owner, *names):
        return [
            np.split(self.arrays[name], self.arrays[f"{owner}_offsets"][1:-1]) for name in names
        ]


# (protocol, case): the task, and the rules that differ from the preset.
GOLDEN_CASES = {
    ("vg150", "predcls"): ("predcls", {}),
    ("vg150", "sgcls"): ("sgcls", {}),
    ("vg150", "sgdet"): ("sgdet", {}),
    ("vg150", "phrdet"): ("sgdet", {"boxes": "enclosing"}),
    ("vg150", "sgdet_emptied"): ("sgdet", {"skip_empty": True}),
    ("fnet", "sgdet"): ("sgdet", {}),
    ("fnet", "sgdet_k10_nonms"): ("sgdet", {"nms": None}),
    ("fnet", "sgdet_k1"): ("sgdet", {"predicates_per_pair": 1}),
    ("fnet", "sgdet_k1_nonms"): ("sgdet", {"predicates_per_pair": 1, "nms": None}),
    ("fnet", "sgdet_emptied"): ("sgdet", {}),
    ("fnet", "predcls"): ("predcls", {}),
    ("fnet", "predcls_k1"): ("predcls", {"predicates_per_pair": 1}),
    ("fnet", "sgcls"): ("sgcls", {}),
}
