"""The relation heads' photos and layouts, in one dialect."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.words import match_names
from hier_sgg.words.kinds import is_a

from .objects import WORDS
from .photos import coco_photos, mirrored, photos_of, with_mirrored_photos, without_gqa, written
from .predicates import general_word, plain_predicate

MIN_COUNT = 15  # Flickr's rarer words are left out, as each word takes room in a model's file.
LOOSENESS = 0.15  # The most that an edge of a copied box moves, as a share of the box.
# Captions and action labels name a verb far more often than a scene graph's annotators do. Beside
# each of their verbs of place stand this many copies of its general word.
GENERAL_COPIES = 2
# How often each set is listed. Visual Genome's scenes are the most like everyday photos.
REPEATS = {"vg": 20, "vrd": 12, "flickr_photos": 2, "vrd_photos": 5, "vcoco_photos": 2}

Rename = Callable[[str], str | None]


def free_layouts() -> dict[str, list[SceneGraph]]:
    """The sets whose terms allow any use."""
    vg = [_with_converses(graph) for graph in _in_our_words(without_gqa("vg_layouts_train"))]
    return {
        "vg": _with_loose_copies(vg),
        "hico": _tersely(_in_our_words(without_gqa("hico_det_train"))),
        "vcoco": _tersely(_in_our_words(without_gqa("vcoco_train"))),
    }


def all_sets(folder: Path) -> tuple[dict[str, list[SceneGraph]], dict[str, list[SceneGraph]]]:
    """The photos and the layouts. `folder` takes mirrored copies of photos."""
    flickr = photos_of("flickr_train")
    objects = _common(name for graph in flickr for name in graph.label_names)
    predicates = _common(plain_predicate(x) for graph in flickr for x in graph.predicate_names)

    def from_captions(graphs: Iterable[SceneGraph]) -> list[SceneGraph]:
        graphs = _in_our_words(
            graphs,
            lambda name: name if name in objects or name in WORDS else _person(name),
            lambda name: name if name in predicates else general_word(name),
        )
        # The detector calls everyone "person", so half of the photos do too.
        graphs[::2] = map(_with_persons, graphs[::2])
        return _tersely(graphs)

    photos = {
        "flickr_photos": from_captions(flickr),
        "vrd_photos": _in_our_words(with_mirrored_photos(photos_of("vrd_photos_train"), folder)),
        "vcoco_photos": _tersely(_in_our_words(coco_photos("vcoco_photos_train"))),
    }
    layouts = free_layouts() | {
        "vrd": _with_loose_copies(_in_our_words(without_gqa("vrd_train"))),
        "flickr": from_captions(without_gqa("flickr_rest")),
    }
    return photos, layouts


def validation_photos() -> dict[str, list[SceneGraph]]:
    return {name: _in_our_words(photos_of(name)) for name in ("vrd_photos_val", "flickr_val")}


def validation_layouts() -> dict[str, list[SceneGraph]]:
    return {"vg_layouts_val": _in_our_words(without_gqa("vg_layouts_val"))}


def listed(sets: dict[str, list[SceneGraph]], folder: Path) -> tuple[str, ...]:
    """Write the sets into `folder`, and list each one's path as often as it is to be drawn."""
    paths = {name: written(folder / name, graphs) for name, graphs in sets.items()}
    return tuple(path for name, path in paths.items() for _ in range(REPEATS.get(name, 1)))


def _common(names: Iterable[str]) -> set[str]:
    return {name for name, count in Counter(names).items() if count >= MIN_COUNT}


def _person(name: str) -> str | None:
    return "person" if is_a(name, "person") else None


def _in_our_words(
    graphs: Iterable[SceneGraph], objects: Rename = str, predicates: Rename = str
) -> list[SceneGraph]:
    """In the detector's spellings and plain English. What is renamed to None is left out."""
    graphs = list(graphs)
    own = graphs[0].vocabulary
    rows = match_names(own.objects, WORDS)
    spelt = [name if row < 0 else WORDS[row] for name, row in zip(own.objects, rows, strict=True)]
    classes, to_class = _numbered(map(objects, spelt))
    names = [predicates(plain_predicate(name)) for name in own.predicates]
    words, to_predicate = _numbered([*names, *(general_word(name) for name in names if name)])
    vocabulary, renamed = Vocabulary(classes, words), []
    for graph in graphs:
        labels, relations = to_class[graph.labels], to_predicate[graph.predicates]
        graph = replace(graph, vocabulary=vocabulary, labels=labels, predicates=relations)
        renamed.append(graph.select_relations(relations >= 0).select_objects(labels >= 0))
    return renamed


def _numbered(names: Iterable[str | None]) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct names, and each one's place among them; -1 for None."""
    places: dict[str, int] = {}
    rows = [places.setdefault(name, len(places)) if name else -1 for name in names]
    return tuple(places), np.array(rows)


def _with_relations(graph: SceneGraph, pairs: np.ndarray, predicates: np.ndarray) -> SceneGraph:
    more = np.column_stack([pairs, predicates]).astype(np.int64)
    relations = np.concatenate([np.column_stack([graph.pairs, graph.predicates]), more])
    built = SceneGraph.build(
        graph.vocabulary, graph.file_name, graph.boxes, graph.labels, relations
    )
    return replace(built, width=graph.width, height=graph.height)


def _tersely(graphs: list[SceneGraph]) -> list[SceneGraph]:
    words = graphs[0].vocabulary
    index = words.predicate_index
    general = np.array([index.get(general_word(x) or "", -1) for x in words.predicates])
    terse = []
    for graph in graphs:
        rows = np.flatnonzero(general[graph.predicates] >= 0).repeat(GENERAL_COPIES)
        terse.append(_with_relations(graph, graph.pairs[rows], general[graph.predicates[rows]]))
    return terse


def _with_persons(graph: SceneGraph) -> SceneGraph:
    is_person = np.array([bool(_person(name)) for name in graph.label_names], bool)
    return replace(
        graph, labels=np.where(is_person, graph.vocabulary.object_index["person"], graph.labels)
    )


def _with_converses(graph: SceneGraph) -> SceneGraph:
    """With "tail of dog" beside "dog has tail". Annotators write either, and seldom both."""
    index = graph.vocabulary.predicate_index
    pairs = graph.pairs[graph.predicates == index["has"], ::-1]
    return _with_relations(graph, pairs, np.full(len(pairs), index["of"]))


def _with_loose_copies(graphs: list[SceneGraph]) -> list[SceneGraph]:
    """The copies are mirrored, their boxes as loose as a detector's, and everyone a "person"."""
    rng, copies = np.random.default_rng(0), []
    for graph in graphs:
        copy = _with_persons(mirrored(graph, f"mirrored {graph.file_name}"))
        sizes = np.tile(copy.boxes[:, 2:] - copy.boxes[:, :2], 2)
        boxes = copy.boxes + sizes * rng.uniform(-LOOSENESS, LOOSENESS, sizes.shape)
        copies.append(replace(copy, boxes=boxes.clip(0).astype(np.float32)))
    return graphs + copies
