"""What happens around a model, without torch: words, and tracks and events."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hier_sgg.annotations import read_image
from hier_sgg.graphs import Clip, find_events
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import Candidates, SceneGraph
from hier_sgg.words import embed, match_names

from .inputs import Bench, made_up_words, random_graph, vocabulary
from .measure import Cost, Job, once, repeated

FRAMES_A_SECOND = 25


def words(bench: Bench) -> Iterator[Job]:
    def match(count: int) -> Cost:
        names = made_up_words("objects", count)
        return once(lambda: match_names(names[::-1], names, "objects"))

    def encode(count: int) -> Cost:
        return repeated(lambda: embed(made_up_words("predicates", count)))

    yield Job("Matching two lists of names", match, bench.words, "words")
    if bench.may_download:
        yield Job("The text encoder", encode, bench.words, "words")


def tracks(bench: Bench) -> Iterator[Job]:
    def follow(frames: int, objects: int) -> Cost:
        """The objects drift a pixel a frame, and every pair of them is scored."""
        pixels, rng = read_image(bench.photos(1) / "0.jpg"), np.random.default_rng(0)
        start = random_graph(0, objects, vocabulary(), pixels.shape[1::-1])
        start, pairs = start.select_relations(slice(0)), np.argwhere(~np.eye(objects, dtype=bool))
        scores = rng.dirichlet([0.05] * len(vocabulary().predicates), len(pairs)).astype("f4")
        hierarchy = Hierarchy.load("vrd")

        def graph_of(clip: Clip, frame: int) -> SceneGraph:
            moved = replace(start, boxes=start.boxes + frame % 50)
            time, candidates = frame / FRAMES_A_SECOND, Candidates(moved, pairs, scores)
            graph = clip.choose(time, pixels, candidates, hierarchy, detected=True)
            return replace(graph, frame=frame, extras=graph.extras | {"time": time})

        return repeated(lambda: list(find_events(map(partial(graph_of, Clip()), range(frames)))))

    few = bench.images(200)[0]
    yield Job(
        "Tracks and events, 10 objects", lambda n: follow(n, 10), bench.images(1000), "frames"
    )
    yield Job(
        f"Tracks and events, {few} frames", lambda n: follow(few, n), bench.objects, "objects"
    )
