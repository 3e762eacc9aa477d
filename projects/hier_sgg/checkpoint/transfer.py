"""Carrying weights over to other names: a row goes where its name is.

Which axes of which tensors run over names is measured, not declared. The model is built once more
with a few names added, and an axis that grows by as much as one of its stages' `row_layouts` has
that layout. So a layer may be called anything, in a stage from anywhere.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError, some_of
from hier_sgg.modeling import SceneGraphRCNN, Stage
from hier_sgg.modeling.stage import Row
from hier_sgg.modeling.word_vectors import WordVectors
from hier_sgg.words import Kind, match_names

from .weights import Weights, frozen_tensors

logger = logging.getLogger(__name__)

Build = Callable[[LabelSpace], SceneGraphRCNN]
Layout = tuple[list[Row], list[Row]]  # An axis's rows in the weights, and in the model.
Axes = dict[int, Layout]


def carry_over(
    weights: Weights,
    model: SceneGraphRCNN,
    build: Build,
    predicate_origins: Mapping[str, str] | None = None,
    measured: dict[str, Axes] | None = None,
) -> Weights:
    """`weights` with their rows where `model` has those names.

    A new name gets the rows of its origin. Without one, the model's rows stay as they are.

    Args:
        build: makes the same model for other names.
        predicate_origins: like the `origin_of` of the model's labels, which is for classes.
        measured: what `name_axes` gives, if the caller has that already.
    """
    new = model.labels
    if weights.labels is None or _names(weights.labels) == _names(new):
        return weights
    old = respelled(weights.labels, new.objects, new.predicates)
    origins = {"class": new.origin_of, "predicate": predicate_origins or {}}
    # A new word has a vector of its own, which already lies near those of its kin.
    texts = {f"{k}.vectors" for k, part in model.named_modules() if isinstance(part, WordVectors)}
    frozen, own, tensors = frozen_tensors(model), model.state_dict(), {}
    for name, axes in (measured or name_axes(old, model, build)).items():
        if name not in weights.tensors:
            continue
        starts = {} if name in texts or name in frozen else origins
        tensors[name], lacking = _by_name(weights.tensors[name], own[name], axes, starts)
        if lacking and name in frozen:
            part = name.split(".")[0]
            raise InputError(
                f"{weights.path} has nothing for {lacking[0][1]!r}, and its {part} is frozen"
            )
    logger.info(f"{weights.path} has another vocabulary. Keeping the rows of {_kept(old, new)}")
    pairs = [pair for pair in new.origin_of.items() if pair[0] not in old.source_classes]
    for name, origin in [*pairs, *origins["predicate"].items()]:
        logger.info(f"{name!r} starts from {origin!r}")
    return replace(weights, tensors=tensors, labels=new)


def name_axes(old: LabelSpace, model: SceneGraphRCNN, build: Build) -> dict[str, Axes]:
    """For each tensor, its axes that run over names. One with an unknown layout is left out."""
    new, larger = model.labels, _with_more_names(model.labels)
    stages = [module for module in model.modules() if isinstance(module, Stage)]
    layouts = {
        (len(after), len(grown)): (before, after)
        for stage in stages
        for before, after, grown in zip(*map(stage.row_layouts, (old, new, larger)), strict=True)
    }
    with torch.random.fork_rng(devices=[]):
        probe = build(larger).state_dict()
    axes = {}
    for name, values in model.state_dict().items():
        sizes = enumerate(zip(values.shape, probe[name].shape, strict=True))
        growing = {dim: size for dim, size in sizes if size[0] != size[1]}
        if all(size in layouts for size in growing.values()):
            axes[name] = {dim: layouts[size] for dim, size in growing.items()}
    return axes


def respelled(
    labels: LabelSpace, objects: tuple[str, ...], predicates: tuple[str, ...]
) -> LabelSpace:
    """`labels` with "Shirts" for its "shirt", if that is the only form among the given names."""

    def renaming(old: tuple[str, ...], new: tuple[str, ...], kind: Kind) -> dict[str, str]:
        dropped, added = (
            sorted(set(old) - set(new), key=old.index),
            [x for x in new if x not in old],
        )
        # A class under a synonym would lose a pretrained detector's class that it met without.
        synonyms = labels.synonyms or kind == "predicates"
        matches = zip(added, match_names(added, dropped, kind, synonyms=synonyms), strict=True)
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


def _by_name(
    old: Tensor, fresh: Tensor, axes: Axes, origins: Mapping[str, Mapping[str, str]]
) -> tuple[Tensor, list[Row]]:
    """`fresh` with the values of `old` where the names match, and the rows that `old` lacks.

    A tensor that differs in more than its names comes back as it is, and so will not fit.

    Args:
        origins: by the kind of row, the name whose values stand in for each new one's.
    """
    shape = [len(axes[dim][0]) if dim in axes else size for dim, size in enumerate(fresh.shape)]
    if not axes or list(old.shape) != shape:
        return old if not axes or old.shape != fresh.shape else old.new_empty(0), []
    merged, is_known, lacking = old, torch.tensor(True), []
    for dim, (before, after) in axes.items():
        places = {row: place for place, row in enumerate(before)}
        stand_ins = [_origin(row, origins) for row in after]
        pairs = zip(after, stand_ins, strict=True)
        rows = torch.tensor([places.get(row, places.get(other, -1)) for row, other in pairs])
        merged = merged.index_select(dim, rows.clamp(min=0))
        is_known = is_known & (rows >= 0).view(-1, *[1] * (old.ndim - dim - 1))
        lacking += [row for row in after if row not in places]
    return merged.to(fresh.dtype).where(is_known, fresh.cpu()), lacking


def _origin(row: Row, origins: Mapping[str, Mapping[str, str]]) -> Row:
    kind, *rest = row
    return (kind, origins[kind].get(rest[0], rest[0]), *rest[1:]) if kind in origins else row


def _kept(old: LabelSpace, new: LabelSpace) -> str:
    """Such as "2 of 3 classes (new: 'yak'), 4 of 4 predicates, 2 of 2 parents"."""
    parts = []
    for kind, key in ("classes", "objects"), ("predicates", "predicates"), ("parents", "parents"):
        known, names = set(getattr(old, key)), getattr(new, key)
        added = [repr(name) for name in names if name not in known]
        note = f" (new: {some_of(added)})" if added else ""
        parts.append(f"{len(names) - len(added)} of {len(names)} {kind}{note}")
    return ", ".join(parts)
