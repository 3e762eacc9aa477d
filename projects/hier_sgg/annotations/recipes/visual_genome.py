"""vg_layouts: 3,800 of Visual Genome's images as boxes alone, in words that keep near-synonyms."""

from pathlib import Path

import numpy as np

from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.words import object_key

from ..dataset import Dataset
from ..opening import open_dataset
from ..records import from_inline_ends
from ..standard import downloaded
from .parts import Part, listed_ids, with_ids

# The names are WordNet's lemmas, which is why "riding" is "rid" and "glasses" is "glass".
_VERB_FORMS = {
    "attach": "attached attaches attaching",
    "be": "am are been being is was were",
    "belong": "belonged belonging belongs",
    "carry": "carried carries carrying",
    "cover": "covered covering covers",
    "eat": "ate eaten eating eats",
    "hang": "hanged hanging hangs hung",
    "have": "had has having",
    "hold": "held holding holds",
    "lay": "laid laying lays",
    "play": "played playing plays",
    "rid": "rides riding",
    "sit": "sat sits sitting",
    "stand": "standing stands stood",
    "walk": "walked walking walks",
    "watch": "watched watches watching",
    "wear": "wearing wears wore worn",
}
_VERBS = {form: verb for verb, forms in _VERB_FORMS.items() for form in forms.split()}
_NOUNS = {"glasses": "glass", "shorts": "short", "men": "men"}
_ADJECTIVES = (
    "black blue brown dark gray green grey large long metal orange pink red silver small tall "
    "white wooden yellow"
)


def layouts() -> dict[str, Part]:
    raw = open_dataset(downloaded("vg_layouts", "vg/scene_graphs.json"))
    vocabulary = Vocabulary.load(Path(__file__).with_name("vg_layouts.json"))
    classes = class_indices(raw.vocabulary.objects, vocabulary)
    predicates = predicate_indices(raw.vocabulary.predicates, vocabulary)

    def cut(graph: SceneGraph) -> SceneGraph:
        labels, merged = classes[graph.labels], predicates[graph.predicates]
        ends = list(zip(labels.tolist(), map(tuple, graph.boxes.tolist()), strict=True))
        is_kept = (merged >= 0) & (labels[graph.pairs] >= 0).all(axis=1)
        rows = np.column_stack([graph.pairs, merged])[is_kept].tolist()
        record = from_inline_ends(graph.file_name, [(ends[s], ends[o], p) for s, o, p in rows])
        return SceneGraph.build(
            vocabulary, graph.file_name, record.boxes, record.labels, record.relations
        )

    def part(split: str) -> Part:
        graphs = map(cut, with_ids(raw, listed_ids(f"vg_layouts_{split}")))
        return Part(Dataset.from_graphs(graphs, vocabulary))

    return {split: part(split) for split in ("train", "val", "test")}


def class_indices(names: tuple[str, ...], vocabulary: Vocabulary) -> np.ndarray:
    """Each raw name's class or -1: "white clouds" is "cloud", and "tennis ball" is none."""
    index = {object_key(name): position for position, name in enumerate(vocabulary.objects)}
    adjectives = set(_ADJECTIVES.split())

    def class_of(name: str) -> int:
        *before, noun = name.replace("-", " ").split() or [""]
        key = _NOUNS.get(noun) or object_key(noun)
        return index.get(key, -1) if noun.isalpha() and adjectives.issuperset(before) else -1

    return np.array(list(map(class_of, names)), np.int64)


def predicate_indices(names: tuple[str, ...], vocabulary: Vocabulary) -> np.ndarray:
    """Each raw name's predicate or -1: "are on" is "be on"."""
    words = (name.replace("-", " ").split() for name in names)
    lemmas = (" ".join(_VERBS.get(word, word) for word in phrase) for phrase in words)
    return np.array([vocabulary.predicate_index.get(lemma, -1) for lemma in lemmas], np.int64)
