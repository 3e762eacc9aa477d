"""Stage 2, the relation head: from objects to a vector for each pair. Start at head.py."""

from .head import MAX_OBJECTS, RelationHead
from .hgm import HierarchyGuidedModule

__all__ = ["MAX_OBJECTS", "HierarchyGuidedModule", "RelationHead"]
