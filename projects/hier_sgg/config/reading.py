"""Reading a config without running anything in it."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath

from .defaults import default_config


def load_config(path: StrPath, overrides: Sequence[Any] = ()) -> CfgNode:
    """Read a YAML config, without running anything in it, and apply KEY VALUE overrides.

    A path that does not exist is looked up among the shipped configs.
    """
    cfg = default_config()
    shipped = Path(str(resources.files("hier_sgg.configs")), str(path).removeprefix("configs/"))
    path = shipped if shipped.is_file() and not Path(path).exists() else path
    try:
        merge_settings(cfg, CfgNode.load_yaml_with_base(str(path), allow_unsafe=False), str(path))
    except (yaml.YAMLError, TypeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a YAML config of plain values: {error}") from None
    if len(overrides) % 2:
        raise InputError(f"settings come as KEY VALUE pairs, and {overrides[-1]!r} is left over")
    for key, value in zip(overrides[::2], overrides[1::2], strict=True):
        merge_settings(cfg, {key: value}, "the command line")
    return cfg


def merge_settings(cfg: CfgNode, settings: dict[str, Any], source: str) -> None:
    """Merge nested or dotted keys into `cfg`. Errors name `source` and the key.

    Unlike yacs, this takes 1 for 1.0, `true` for True, a lone name for a list of one, names
    without quotes in a list, and any text for a text setting.
    """
    defaults = flatten(cfg)
    for key, value in flatten(settings).items():
        if key not in defaults:
            raise InputError(f"{source}: there is no setting {key}.{did_you_mean(key, defaults)}")
        *parents, name = key.split(".")
        node = cfg
        for parent in parents:
            node = node[parent]
        if (
            parents == ["DATASETS"]
            and isinstance(defaults[key], tuple)
            and str(value)[:1] not in "(["
        ):
            value = [str(value)]  # A lone name stays text, even if it looks like a number.
        try:
            node[name] = _as_type_of(defaults[key], value)
        except TypeError:
            kind = type(defaults[key]).__name__
            raise InputError(f"{source}: {key} must be of type {kind}, not {value!r}") from None


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _as_type_of(default: Any, value: Any) -> Any:
    if isinstance(value, str) and not isinstance(default, str):
        try:
            value = ast.literal_eval(value)
        except (ValueError, SyntaxError):
            value = {"true": True, "false": False}.get(value.lower(), value)
    if isinstance(default, list | tuple) and isinstance(value, str) and value.startswith("["):
        with suppress(yaml.YAMLError):
            value = yaml.load(value, yaml.BaseLoader)  # Names without quotes, all as text.
    if isinstance(default, list | tuple):
        return type(default)(value if isinstance(value, list | tuple) else [value])
    if isinstance(default, float) and type(value) is int:
        return float(value)
    if default is None or type(value) is type(default):
        return value
    raise TypeError
