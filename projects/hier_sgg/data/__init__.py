"""Data sets in Detectron2's catalogs, and their way into a model."""

from .catalog import load_dataset, register_dataset, register_standard_datasets
from .loaders import build_test_loader, build_train_loader
from .mapper import SceneGraphMapper
from .relations import Relations, to_candidates
from .splits import Splits, configure_from_data, hierarchy_of, hold_out, load_splits, vocabulary_of

__all__ = [
    "Relations",
    "SceneGraphMapper",
    "Splits",
    "build_test_loader",
    "build_train_loader",
    "configure_from_data",
    "hierarchy_of",
    "hold_out",
    "load_dataset",
    "load_splits",
    "register_dataset",
    "register_standard_datasets",
    "to_candidates",
    "vocabulary_of",
]
