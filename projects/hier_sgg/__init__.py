"""Scene graph generation with predicate hierarchies, on Detectron2.

Names are imported on first use, so that commands which need no model do not pay for torch.
"""

from hier_sgg.lazy import lazy_getattr
from hier_sgg.threads import limit_spinning

limit_spinning()

_HOMES = {
    "Hierarchy": "hierarchy",
    "InputError": "errors",
    "SceneGraph": "structures",
    "SceneGraphEvaluator": "evaluation",
    "SceneGraphMapper": "data",
    "SceneGraphPredictor": "inference",
    "Trainer": "training",
    "Vocabulary": "structures",
    "add_hier_sgg_config": "config",
    "configure_from_data": "training",
    "load_config": "config",
    "model_config": "inference",
    "search": "graphs.search",
    "to_scene_graph": "inference",
}
__all__ = list(_HOMES)
__getattr__ = lazy_getattr(__name__, _HOMES)
