"""Data sets in Detectron2's catalogs, and their way into a model."""

from .catalog import load_dataset, register_dataset, register_standard_datasets
from .class_matcher import ClassMatcher
from .detections import SavedDetections
from .label_space import LabelSpace, OutputWords, listed_words
from .loaders import build_test_loader, build_train_loader
from .mapper import LAYOUT_STRIDE, SceneGraphMapper, reads_pixels
from .relations import IGNORED, Relations, to_candidates
from .splits import Splits, hold_out, load_splits

__all__ = [
    "IGNORED",
    "LAYOUT_STRIDE",
    "ClassMatcher",
    "LabelSpace",
    "OutputWords",
    "Relations",
    "SavedDetections",
    "SceneGraphMapper",
    "Splits",
    "build_test_loader",
    "build_train_loader",
    "hold_out",
    "listed_words",
    "load_dataset",
    "load_splits",
    "reads_pixels",
    "register_dataset",
    "register_standard_datasets",
    "to_candidates",
]
