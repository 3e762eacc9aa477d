"""Scene graph generation with predicate hierarchies, on Detectron2.

Names are imported on first use, so that commands which need no model do not pay for torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Hierarchy": "hierarchy",
    "InputError": "errors",
    "SceneGraph": "structures",
    "SceneGraphEvaluator": "evaluation",
    "SceneGraphMapper": "data",
    "SceneGraphPredictor": "engine",
    "Vocabulary": "structures",
    "add_hier_sgg_config": "config",
    "configure_from_data": "data",
    "load_config": "config",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
