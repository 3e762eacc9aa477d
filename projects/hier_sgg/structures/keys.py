"""Telling a list that is absent from one that stands under the wrong key."""

import difflib
from collections.abc import Collection
from functools import lru_cache

_RELATIONS = (
    *("relations", "relationships", "rels", "rel", "edges", "triplets", "triples"),
    *("rel_annotations", "relation_annotations", "relationship_annotations"),
)
_OBJECTS = ("objects", "annotations", "boxes", "bboxes", "detections", "instances", "nodes")
_PREDICATES = ("rel_categories", "predicates", "relation_categories", "predicate_categories")
_SPELLING = 0.85  # How alike a mistyped key is, as difflib measures it.


def mistaken_key(keys: Collection[str], expected: str, own: Collection[str] = ()) -> str | None:
    """If `expected` is not among the keys but another seems to mean it, a sentence that says so.

    `own` are the keys that the format has other uses for.
    """
    if expected in keys:
        return None
    alike = next(names for names in (_RELATIONS, _OBJECTS, _PREDICATES) if expected in names)
    if key := next((key for key in keys if key not in own and _resembles(key, alike)), None):
        return f"found the key `{key}` where `{expected}` is expected; rename it"
    return None


@lru_cache(1024)
def _resembles(key: str, names: tuple[str, ...]) -> bool:
    return bool(difflib.get_close_matches(key.strip().lower(), names, cutoff=_SPELLING))
