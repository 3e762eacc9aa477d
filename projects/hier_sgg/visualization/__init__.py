"""Pictures of scene graphs (a photo with boxes and arrows, beside a diagram), and their viewer."""

from .colors import Palette
from .picture import draw_scene_graph, picture_html, picture_path, save_picture
from .selection import MAX_RELATIONS, Selection, select
from .viewer import Viewer, viewer_pages

__all__ = [
    "MAX_RELATIONS",
    "Palette",
    "Selection",
    "Viewer",
    "draw_scene_graph",
    "picture_html",
    "picture_path",
    "save_picture",
    "select",
    "viewer_pages",
]
