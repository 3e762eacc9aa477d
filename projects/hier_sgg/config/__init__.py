"""The project's config keys, and reading a config."""

from .defaults import add_hier_sgg_config, default_config
from .model_checks import check_model, check_same_model
from .reading import flatten, load_config, merge_settings

__all__ = [
    "add_hier_sgg_config",
    "check_model",
    "check_same_model",
    "default_config",
    "flatten",
    "load_config",
    "merge_settings",
]
