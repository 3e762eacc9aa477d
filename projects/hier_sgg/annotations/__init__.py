"""Data sets: one reader per format, one store for all, and the images."""

from .dataset import Dataset
from .images import UnreadableImage, read_image
from .opening import open_dataset
from .standard import STANDARD_NAMES

__all__ = ["STANDARD_NAMES", "Dataset", "UnreadableImage", "open_dataset", "read_image"]
