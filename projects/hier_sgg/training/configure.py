"""What a config learns from its data and from the weights that it starts with."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from detectron2.modeling import META_ARCH_REGISTRY

from hier_sgg.annotations import Dataset
from hier_sgg.checkpoint.transfer import respelled
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.data import LabelSpace, Splits, hold_out
from hier_sgg.data.layouts import layout_words
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy, build_hierarchy, hierarchy_for
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.modeling.classifiers import classifier_type
from hier_sgg.modeling.sources import source_name, source_type
from hier_sgg.modeling.stage import look_up
from hier_sgg.structures import Vocabulary

from .checks import check_relations
from .origins import class_origins
from .output_folder import saved_settings


def configure_from_data(cfg: CfgNode, weights: Weights | None = None) -> Splits:
    """Complete a config that is not yet frozen, and return its training and validation data.

    MODEL.DATA gets the names, their counts and the hierarchy. Paths in DATASETS become registered
    names, which Detectron2's own loaders can open, and which leave out the validation images.

    Args:
        weights: what `first_weights` gives, if the caller has that already.
    """
    if cfg.is_frozen():
        raise InputError("the config is frozen: call configure_from_data before cfg.freeze()")
    use_scene_graph_model(cfg)
    splits, weights = hold_out(cfg), weights or first_weights(cfg)
    if weights:
        follow_weights(cfg, weights)
    objects, predicates = _counts(cfg, splits.train)
    detected: tuple[str, ...] = ()
    earlier, known_hierarchy = None, None
    if cfg.MODEL.KEEP_WORDS and weights and weights.labels:
        earlier = respelled(weights.labels, tuple(objects), tuple(predicates))
        if earlier.detected:  # A detector of more classes than the model names keeps that many.
            detected = tuple(dict.fromkeys([*objects, *earlier.detected]))
        objects.update(dict(zip(earlier.objects, earlier.object_counts, strict=True)))
        detected = tuple(name for name in detected if name in objects)
        if weights.has_relations:
            predicates.update(dict(zip(earlier.predicates, earlier.predicate_counts, strict=True)))
            known_hierarchy = earlier.hierarchy
        weights = replace(weights, labels=earlier)
    if classifier_type(cfg).is_open:
        known = Vocabulary(tuple(objects), tuple(predicates))
        classes, counts = layout_words(cfg.DATASETS.LAYOUTS, known)
        detected = detected or (known.objects if classes else ())
        objects.update(dict.fromkeys(classes, 0))  # No photo shows what they look like.
        predicates.update(counts)
    hierarchy = _hierarchy(cfg, tuple(predicates), splits.train, known_hierarchy)
    labels = LabelSpace(
        objects=tuple(objects),
        predicates=tuple(predicates),
        parents=tuple(hierarchy.parents),
        parent_index=tuple(hierarchy.parent_index.tolist()),
        object_counts=tuple(objects.values()),
        predicate_counts=tuple(predicates.values()),
        detected=detected,
        synonyms=cfg.MODEL.DATA.SYNONYMS or not cfg.MODEL.DATA.OBJECTS,  # As its run had it.
    )
    labels = replace(labels, detected=source_type(cfg).classes_of(cfg, labels, weights))
    if earlier:
        origins = class_origins(earlier, labels, cfg.MODEL.ROI_RELATION_HEAD.TEXT.ENCODER)
        labels = replace(labels, origins=origins, synonyms=earlier.synonyms)
    labels.write_to(cfg)
    return splits


def use_scene_graph_model(cfg: CfgNode) -> None:
    """Turn the config of one of Detectron2's R-CNNs into that of a model with it as its source."""
    name = cfg.MODEL.META_ARCHITECTURE
    if cfg.DATASETS.DETECTIONS:  # A model file has no DATASETS to tell its source by.
        cfg.MODEL.SOURCE = source_name(cfg)
    if name == "GeneralizedRCNN":
        cfg.MODEL.SOURCE, cfg.MODEL.META_ARCHITECTURE = source_name(cfg), SceneGraphRCNN.__name__
    elif look_up(META_ARCH_REGISTRY, "MODEL.META_ARCHITECTURE", name).__module__.startswith(
        "detectron2."
    ):
        raise InputError(
            f"a relation head goes on a GeneralizedRCNN, and not on a {name}. "
            "Write its detections to a file, and give that as DATASETS.DETECTIONS"
        )


def follow_weights(cfg: CfgNode, weights: Weights) -> None:
    """Take from the weights what only they can say."""
    source_type(cfg).fit_settings(cfg, weights)
    run = saved_settings(Path(weights.path).parent) if "trainer" in weights.extras else {}
    cfg.INPUT.FORMAT = weights.image_format or run.get("INPUT.FORMAT", cfg.INPUT.FORMAT)


def first_weights(cfg: CfgNode) -> Weights | None:
    """MODEL.WEIGHTS, if they can bear on the model's names."""
    model = cfg.MODEL
    may_be_ours = model.KEEP_WORDS and not model.WEIGHTS.endswith(".pkl")
    return (
        Weights.read(model.WEIGHTS)
        if model.WEIGHTS and (may_be_ours or model.FROZEN_DETECTOR)
        else None
    )


def _counts(cfg: CfgNode, train: Dataset) -> tuple[Counter[str], Counter[str]]:
    """How often each class and each predicate occurs, in the order of the data's vocabulary."""
    names, predicates = train.vocabulary, train.triplets()[:, 2]
    check_relations(cfg, [train])
    if predicates.min(initial=0) < 0:
        raise InputError(
            'DATASETS.TRAIN has relations of "level": "parent", which name no predicate'
        )

    def counted(known: tuple[str, ...], indices: np.ndarray) -> Counter[str]:
        counts = np.bincount(indices, minlength=len(known)).tolist()
        return Counter(dict(zip(known, counts, strict=True)))

    objects = counted(names.objects, train.labels())
    objects.update(dict.fromkeys(cfg.MODEL.DETR.EXTRA_CLASSES, 0))
    return objects, counted(names.predicates, predicates)


def _hierarchy(
    cfg: CfgNode, predicates: tuple[str, ...], train: Dataset, known: Hierarchy | None
) -> Hierarchy:
    settings = cfg.MODEL.HIERARCHY
    if not predicates:  # A detector alone, on data that has only boxes.
        return Hierarchy({}, ())
    if settings.FILE:
        return Hierarchy.load(settings.FILE, predicates)
    if known is not None:
        return hierarchy_for(predicates, known, encoder=settings.ENCODER or None)
    return build_hierarchy(
        predicates,
        min(settings.NUM_GROUPS, len(predicates)) or None,
        settings.METHOD,
        dataset=train,
        vectors=settings.VECTORS or None,
        encoder=settings.ENCODER or None,
        seed=max(cfg.SEED, 0),
    )
