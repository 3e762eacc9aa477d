"""The project's config keys, and reading a config."""

from .defaults import (
    LAYOUT_STRIDE,
    add_hier_sgg_config,
    default_config,
    has_detector,
    one_of,
    reads_pixels,
    uses_detr,
)
from .reading import flatten, load_config, merge_settings

__all__ = [
    "LAYOUT_STRIDE",
    "add_hier_sgg_config",
    "default_config",
    "flatten",
    "has_detector",
    "load_config",
    "merge_settings",
    "one_of",
    "reads_pixels",
    "uses_detr",
]
