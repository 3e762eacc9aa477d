"""Pictures of scene graphs: the photo with boxes and arrows, beside a node-and-edge diagram."""

from .colors import Palette
from .picture import draw_scene_graph, picture_path, save_picture
from .selection import MAX_RELATIONS, Selection, select

__all__ = [
    "MAX_RELATIONS",
    "Palette",
    "Selection",
    "draw_scene_graph",
    "picture_path",
    "save_picture",
    "select",
]
