"""Carrying weights over to another vocabulary: a row goes where its name is."""

import re

import torch
from torch import Tensor

from hier_sgg.errors import some_of
from hier_sgg.words import match_names

Data = dict[str, list]  # A MODEL.DATA.
Label = tuple[str, ...]  # What a row stands for, such as ("classes", "horse").

_BACKGROUND: Label = ("background",)
# What each leading axis runs over, by the first pattern that is found in a tensor's name.
_AXES: dict[str, tuple[str | None, ...]] = {
    r"\.bias\.table": ("classes", "classes", "outputs"),
    r"\.by_class_and_predicate\.from_others\.": ("classes", "classes"),
    r"\.by_class_and_predicate\.from_relations\.": ("classes", "outputs"),
    r"\.by_class_and_predicate\.from_ends\.": ("outputs", "classes"),
    r"\.(repn|branch)\.by_class\.\d\.(0\.)?weight": (None, "classes"),
    r"\.repn\.by_class\.": (),
    r"\.(predictor\.boxes|box_predictor\.bbox_pred)\.": ("deltas",),
    r"\.(embedding\.|predictor\.classes\.|box_predictor\.cls_score\.|by_class)": ("classes",),
    r"^relation_head\..*\.classifier\.": ("outputs",),
}


def names_in(data: Data) -> dict[str, list[Label]]:
    kinds = {"classes": "OBJECTS", "predicates": "PREDICATES", "parents": "PARENTS"}
    return {kind: [(kind, name) for name in data[key]] for kind, key in kinds.items()}


def respelled(old_data: Data, new_data: Data) -> Data:
    """`old_data` with "Shirts" for its "shirt", if that is the only form that `new_data` has."""
    data = dict(old_data)
    for kind in "OBJECTS", "PREDICATES":
        old, new = old_data[kind], new_data[kind]
        dropped, added = [x for x in old if x not in new], [x for x in new if x not in old]
        pairs = zip(
            added,
            match_names(
                added, dropped, "objects" if kind == "OBJECTS" else "predicates", synonyms=False
            ),
            strict=True,
        )
        renamed = {dropped[index]: name for name, index in pairs if index >= 0}
        data[kind] = [renamed.get(name, name) for name in old]
    return data


def _labels(axis: str, size: int, data: Data, is_coarse: bool) -> list[Label] | None:
    """The rows of such an axis. Where it has several layouts, their sizes tell them apart."""
    classes, predicates, parents = names_in(data).values()
    if axis == "classes":
        layouts = [[*classes, _BACKGROUND], classes]
    elif axis == "deltas":
        shared: list[Label] = [_BACKGROUND]
        layouts = [[(*x, side) for x in rows for side in "xywh"] for rows in (classes, shared)]
    elif is_coarse:
        layouts = [[*parents, _BACKGROUND]]
    else:
        layouts = [[*predicates, _BACKGROUND], [*predicates, *parents, _BACKGROUND]]
    return next((layout for layout in layouts if len(layout) == size), None)


def carry_over(
    name: str, old: Tensor, fresh: Tensor, old_data: Data, new_data: Data
) -> tuple[Tensor | None, list[Label]]:
    """`fresh` with the values of `old` where names match, and the rows that stay fresh.

    A tensor that the vocabulary does not index comes back as it is. None means that the two
    differ in more than their vocabulary.
    """
    axes = next((axes for pattern, axes in _AXES.items() if re.search(pattern, name)), ())
    if not axes or old.ndim != fresh.ndim:
        return old, []
    is_coarse = name.startswith("relation_head.coarse.")
    places, unmatched = [], []
    for dim, axis in enumerate(axes[: old.ndim]):
        if axis is None:
            places.append(torch.arange(fresh.shape[dim]))
            continue
        theirs = _labels(axis, old.shape[dim], old_data, is_coarse)
        ours = _labels(axis, fresh.shape[dim], new_data, is_coarse)
        if theirs is None or ours is None:
            return None, []
        rows = {label: row for row, label in enumerate(theirs)}
        found = torch.tensor([rows.get(label, -1) for label in ours])
        old = old.index_select(dim, found[found >= 0])
        places.append((found >= 0).nonzero().squeeze(1))
        unmatched += [label for label in ours if label not in rows]
    if old.shape != (*map(len, places), *fresh.shape[len(places) :]):
        return None, []
    merged = fresh.detach().cpu().clone()
    merged[torch.meshgrid(*places, indexing="ij")] = old.to(merged.dtype)
    return merged, unmatched


def describe(old_data: Data, new_data: Data) -> str:
    """Such as "2 of 3 classes (new: 'yak'), 4 of 4 predicates, 2 of 2 parents"."""
    known, parts = names_in(old_data), []
    for kind, labels in names_in(new_data).items():
        theirs = set(known[kind])
        new = [repr(label[1]) for label in labels if label not in theirs]
        note = f" (new: {some_of(new)})" if new else ""
        parts.append(f"{len(labels) - len(new)} of {len(labels)} {kind}{note}")
    return ", ".join(parts)
