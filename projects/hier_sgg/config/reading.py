"""Reading a config without running anything in it."""

import ast
import os
from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath
from hier_sgg.modeling import SceneGraphRCNN

from .defaults import default_config
from .yaml_files import Unquoted, read_with_bases

_TRUTH = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_NUMBER_OR_NONE = ("MODEL.ROI_RELATION_HEAD.LOGIT_ADJUSTMENT", "SOLVER.WEIGHT_DECAY_BIAS")


def load_config(path: StrPath, overrides: Sequence[Any] = ()) -> CfgNode:
    """Read a YAML config, without running anything in it, and apply KEY VALUE overrides.

    A path that does not exist is looked up among the shipped configs.
    """
    cfg = default_config()
    if str(path).endswith(".py"):
        raise InputError(
            f"{path} is a program, which only `train` runs. Give its run's config.yaml"
        )
    given = set(overrides[::2])
    for source, settings in read_with_bases(locate_config(path)):
        merge_settings(cfg, settings, source)
        given.update(settings)
    if len(overrides) % 2:
        raise InputError(f"settings come as KEY VALUE pairs, and {overrides[-1]!r} is left over")
    for key, value in zip(overrides[::2], overrides[1::2], strict=True):
        merge_settings(cfg, {key: value}, "the command line")
    # Photos are redder than they are blue, so the mean colour tells its own order.
    name, mean = cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.PIXEL_MEAN
    if name == SceneGraphRCNN.__name__ and "INPUT.FORMAT" not in given and mean[:1] > mean[-1:]:
        cfg.INPUT.FORMAT = "RGB"
    return cfg


def locate_config(path: StrPath) -> str:
    path = os.path.expanduser(path)
    shipped = Path(str(resources.files("hier_sgg.configs")), path.removeprefix("configs/"))
    return str(shipped) if shipped.is_file() and not os.path.exists(path) else path


def merge_settings(cfg: CfgNode, settings: dict[str, Any], source: str) -> None:
    """Merge nested or dotted keys into `cfg`. Errors name `source` and the key.

    Unlike yacs, this reads text as the setting's type asks: 1 for 1.0, `true` for True, a lone name
    for a list of one, names without quotes in a list, nothing for an empty list, ~ for the home.
    """
    defaults, given = flatten(cfg), flatten(settings)
    if "SOLVER.MAX_ITER" in given:  # A run's length is what was said last, in steps or in epochs.
        given = {"SOLVER.TUNING_EPOCHS": 0.0} | given
    for key, value in given.items():
        if key not in defaults:
            if not (inner := [name for name in defaults if name.startswith(f"{key}.")]):
                hint = did_you_mean(key.upper(), defaults)
                raise InputError(f"{source}: there is no setting {key}.{hint}")
            if value is not None:
                raise InputError(f"{source}: {key} is a section, with settings such as {inner[0]}")
            continue
        *parents, name = key.split(".")
        node, default = cfg, defaults[key]
        for parent in parents:
            node = node[parent]
        if parents == ["DATASETS"] and isinstance(default, tuple):
            default = ("",)  # Names, even if they look like numbers.
        if key in _NUMBER_OR_NONE:
            default = None if value in (None, "None") else 0.0
        try:
            node[name] = _as_type_of(default, value)
        except (TypeError, ValueError):
            raise InputError(f"{source}: {key} must be {_kind(default)}, not {value!r}") from None
        if key == "OUTPUT_DIR" and not node[name]:
            raise InputError(f"{source}: OUTPUT_DIR is empty")


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _kind(default: Any) -> str:
    if isinstance(default, list | tuple):
        return f"a list like {list(default)}" if any(default) else "a list"
    return f"of type {type(default).__name__}"


def _as_type_of(default: Any, value: Any) -> Any:
    """Raises TypeError or ValueError if `value` cannot mean that."""
    if isinstance(default, list | tuple):
        return type(default)(_as_item(default, item) for item in _as_list(value, default))
    if isinstance(default, str):
        if not isinstance(value, str | os.PathLike | None):
            raise TypeError
        return os.path.expanduser(str(value or ""))
    if isinstance(value, str):
        value = _TRUTH.get(value.lower(), _literal(value))
    if type(default) is float and type(value) is int:
        return float(value)
    if type(default) is int and type(value) is float and value.is_integer():
        return int(value)
    if default is None or type(value) is type(default):
        return value
    raise TypeError


def _as_list(value: Any, default: Sequence[Any]) -> Sequence[Any]:
    if isinstance(value, str):
        text, value = value.strip(), _literal(value)
        if isinstance(value, str) and text[:1] + text[-1:] in ("[]", "()"):
            with suppress(yaml.YAMLError):  # Names without quotes, all as text.
                value = yaml.load(f"[{text[1:-1]}]", yaml.BaseLoader)
        elif any(isinstance(x, str) for x in default) and isinstance(value, int | float):
            value = text
    if value is None or value == "":
        return ()
    return value if isinstance(value, list | tuple) else [value]


def _as_item(default: Sequence[Any], item: Any) -> Any:
    """A list's items are of the kind that all the default's are, or else as they are written."""
    kinds = set(map(type, _leaves(default)))
    if isinstance(item, list | tuple):
        if default and all(isinstance(x, str) for x in default):
            raise TypeError
        return type(item)(_as_item(default, x) for x in item)
    if kinds == {str} and item is not None:
        return str(item)
    if kinds == {bool}:
        return _as_type_of(True, item)
    needs_number = bool(kinds) and str not in kinds
    number = _literal(str(item)) if needs_number or isinstance(item, Unquoted) else item
    if isinstance(number, int | float):
        return number
    if needs_number or item is None:
        raise TypeError
    return str(item)


def _leaves(value: Any) -> list[Any]:
    is_list = isinstance(value, list | tuple)
    return [leaf for item in value for leaf in _leaves(item)] if is_list else [value]


def _literal(text: str) -> Any:
    """What Python would make of the text, or else the text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return str(text)
