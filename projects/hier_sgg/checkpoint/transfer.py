"""Carrying weights over to other names: a row goes where its name is.

Which axes of which tensors run over names is measured, not declared. The model is built once more
with a few names added, and an axis that grows by as much as one of its stages' `row_layouts` has
that layout. So a layer may be called anything, in a stage from anywhere.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError, some_of
from hier_sgg.modeling import SceneGraphRCNN, Stage
from hier_sgg.modeling.stage import Row
from hier_sgg.words import Kind, match_names

from .weights import Weights, frozen_tensors

logger = logging.getLogger(__name__)

Build = Callable[[LabelSpace], SceneGraphRCNN]
Layout = tuple[list[Row], list[Row]]  # An axis's rows in the weights, and in the model.


def carry_over(weights: Weights, model: SceneGraphRCNN, build: Build) -> Weights:
    """`weights` with their rows where `model` has those names. Its other rows stay as they are.

    Args:
        build: makes the same model for other names.
    """
    new = model.labels
    if weights.labels is None or _names(weights.labels) == _names(new):
        return weights
    old, larger = respelled(weights.labels, new.objects, new.predicates), _with_more_names(new)
    stages = [module for module in model.modules() if isinstance(module, Stage)]
    layouts = {
        (len(after), len(grown)): (before, after)
        for stage in stages
        for before, after, grown in zip(*map(stage.row_layouts, (old, new, larger)), strict=True)
    }
    with torch.random.fork_rng(devices=[]):
        probe = build(larger).state_dict()
    frozen, tensors = frozen_tensors(model), {}
    for name, fresh in model.state_dict().items():
        sizes = zip(fresh.shape, probe[name].shape, strict=True)
        axes = {dim: layouts.get(size) for dim, size in enumerate(sizes) if size[0] != size[1]}
        if name not in weights.tensors or None in axes.values():
            continue
        tensors[name], lacking = _by_name(weights.tensors[name], fresh, axes)  # type: ignore[arg-type]
        if lacking and name in frozen:
            part = name.split(".")[0]
            raise InputError(
                f"{weights.path} has nothing for {lacking[0][1]!r}, and its {part} is frozen"
            )
    logger.info(f"{weights.path} has another vocabulary. Keeping the rows of {_kept(old, new)}")
    return replace(weights, tensors=tensors, labels=new)


def respelled(
    labels: LabelSpace, objects: tuple[str, ...], predicates: tuple[str, ...]
) -> LabelSpace:
    """`labels` with "Shirts" for its "shirt", if that is the only form among the given names."""

    def renaming(old: tuple[str, ...], new: tuple[str, ...], kind: Kind) -> dict[str, str]:
        dropped, added = (
            sorted(set(old) - set(new), key=old.index),
            [x for x in new if x not in old],
        )
        matches = zip(added, match_names(added, dropped, kind), strict=True)
        return {dropped[index]: name for name, index in reversed(list(matches)) if index >= 0}

    classes = renaming(labels.objects, objects, "objects")
    relations = renaming(labels.predicates, predicates, "predicates")
    return replace(
        labels,
        objects=tuple(classes.get(name, name) for name in labels.objects),
        detected=tuple(classes.get(name, name) for name in labels.detected),
        predicates=tuple(relations.get(name, name) for name in labels.predicates),
    )


def _names(labels: LabelSpace) -> tuple[tuple[str, ...], ...]:
    return labels.objects, labels.source_classes, labels.predicates, labels.parents


def _with_more_names(labels: LabelSpace) -> LabelSpace:
    """Each kind of name grows by another power of two, so no two layouts grow alike."""
    names, parents = tuple(f"\0{number}" for number in range(32)), len(labels.parents)
    return replace(
        labels,
        objects=labels.objects + names[:2],
        object_counts=(*labels.object_counts, 1, 1),
        detected=labels.source_classes + names[:1],
        predicates=labels.predicates + names,
        predicate_counts=labels.predicate_counts + (1,) * 32,
        parents=labels.parents + names[:16],
        parent_index=labels.parent_index + 2 * tuple(range(parents, parents + 16)),
    )


def _by_name(old: Tensor, fresh: Tensor, axes: dict[int, Layout]) -> tuple[Tensor, list[Row]]:
    """`fresh` with the values of `old` where the names match, and the rows that stay fresh.

    A tensor that differs in more than its names comes back as it is, and so will not fit.
    """
    shape = [len(axes[dim][0]) if dim in axes else size for dim, size in enumerate(fresh.shape)]
    if not axes or list(old.shape) != shape:
        return old if not axes or old.shape != fresh.shape else old.new_empty(0), []
    merged, is_known, lacking = old, torch.tensor(True), []
    for dim, (before, after) in axes.items():
        places = {row: place for place, row in enumerate(before)}
        rows = torch.tensor([places.get(row, -1) for row in after])
        merged = merged.index_select(dim, rows.clamp(min=0))
        is_known = is_known & (rows >= 0).view(-1, *[1] * (old.ndim - dim - 1))
        lacking += [row for row in after if row not in places]
    return merged.to(fresh.dtype).where(is_known, fresh.cpu()), lacking


def _kept(old: LabelSpace, new: LabelSpace) -> str:
    """Such as "2 of 3 classes (new: 'yak'), 4 of 4 predicates, 2 of 2 parents"."""
    parts = []
    for kind, key in ("classes", "objects"), ("predicates", "predicates"), ("parents", "parents"):
        known, names = set(getattr(old, key)), getattr(new, key)
        added = [repr(name) for name in names if name not in known]
        note = f" (new: {some_of(added)})" if added else ""
        parts.append(f"{len(names) - len(added)} of {len(names)} {kind}{note}")
    return ", ".join(parts)
