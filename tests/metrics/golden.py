"""Generated images, and what two other projects' evaluators return for them.

golden.json holds the figures, as fractions, of KaihuaTang/Scene-Graph-Benchmark.pytorch at 6f75881
(`do_vg_evaluation`) and of yikang-li/FactorizableNet at 1e3e181 (`interpret_relationships` and its
two recall functions). Any change to the images needs new figures from both.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

from hier_sgg.structures import Candidates, SceneGraph, Vocabulary
from hier_sgg.words import read_words

IMAGES, EMPTIED = 40, (3, 17, 22)
VOCABULARY = Vocabulary(read_words("vg150", "objects"), read_words("vg150", "predicates"))
ZERO_SHOT = [
    (VOCABULARY.objects[s], VOCABULARY.predicates[p], VOCABULARY.objects[o])
    for s, p, o in np.ndindex(5, 50, 5)
    if (s + p + 2 * o) % 4 == 0
]
# (protocol, case): the task, and the rules that differ from the preset.
CASES = {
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


def expected(protocol, case):
    return json.loads(Path(__file__).with_suffix(".json").read_text())[protocol][case]


def truths():
    return [_image(seed)["truth"] for seed in range(IMAGES)]


def candidates(task, emptied=False):
    """With `emptied`, a few images have objects and no pairs."""
    tables = [_image(seed)[task] for seed in range(IMAGES)]
    for seed in EMPTIED if emptied else ():
        full = tables[seed]
        tables[seed] = Candidates(full.objects, full.pairs[:0], full.scores[:0])
    return tables


@cache
def _image(seed):
    """The truth and each task's candidates.

    They have repeated rows, pairs with several predicates, true boxes of one class that nearly
    coincide, repeated detections, IoUs of exactly 0.5, and predicates that never occur.
    """
    rng = np.random.RandomState(seed)  # Unlike `default_rng`'s, its numbers never change.
    count = rng.randint(3, 18)
    corners = rng.randint(30, 300, (count, 2))
    boxes = np.hstack([corners, corners + 2 * rng.randint(15, 70, (count, 2))])
    labels = rng.randint(5, size=count)
    boxes[1], labels[1] = boxes[0] + 4, labels[0]
    pairs = rng.permutation(_all_pairs(count))[rng.randint(min(2 * count, 16), size=1 + seed % 14)]
    predicates = rng.randint(47, size=len(pairs)) * rng.randint(47, size=len(pairs)) // 46
    relations = np.column_stack([pairs, predicates])
    relations = np.vstack([relations, relations[: seed % 3]])

    def graph(boxes, labels, relations=(), **fields):
        fields |= {"width": 500, "height": 480}
        return SceneGraph.build(VOCABULARY, f"{seed}.jpg", boxes, labels, relations, **fields)

    def predicted(boxes, sources, classify):
        """`sources` are the true objects that the boxes are meant for."""
        own, scores = labels[sources], np.ones(len(sources))
        if classify:
            own = np.where(rng.rand(len(own)) < 0.85, own, rng.randint(5, size=len(own)))
            scores = 0.2 + 0.8 * rng.rand(len(own))
        pairs = rng.permutation(_all_pairs(len(sources)))
        odds = rng.rand(4, len(pairs), 51).prod(axis=0) * (0.3 + rng.rand(len(pairs), 1))
        for *ends, predicate in relations:
            odds[(sources[pairs] == ends).all(axis=1), predicate] += rng.rand()
        table = (odds / odds.sum(axis=1, keepdims=True))[:, :50].astype(np.float32)
        return Candidates(graph(boxes, own, scores=scores), pairs, table)

    given = np.arange(count)
    sources = np.concatenate([rng.permutation(count)[:12], rng.randint(count, size=5)])
    detected = boxes[sources] + rng.randint(-14, 15, (len(sources), 4)) / 2
    detected[:2] = boxes[sources[:2]]
    detected[:2, 2] = detected[:2, ::2].mean(axis=1) - [0, 0.5]  # At the threshold, and below it.
    return {
        "truth": graph(boxes, labels, relations),
        "predcls": predicted(boxes, given, classify=False),
        "sgcls": predicted(boxes, given, classify=True),
        "sgdet": predicted(detected, sources, classify=True),
    }


def _all_pairs(count):
    return np.argwhere(~np.eye(count, dtype=bool))
