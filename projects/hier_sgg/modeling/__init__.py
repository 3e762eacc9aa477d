"""The models. Importing this package adds them to Detectron2's registries.

Shape letters, used throughout:

    N  objects                        C  object classes; index C is background
    P  ordered pairs of objects       K  predicates; index K is "not related"
    M  regions                        G  parents of predicates; index G is "not related"
    L  pixels of a pooled region      D  feature channels

A batch is one disjoint graph: N, P and M count over all its images. Region maps are (M, L, D),
channels last, so that a 1×1 convolution is a linear layer. Boxes are continuous
[x1, y1, x2, y2] in the pixels of the resized image, until the meta-architecture scales them back.
"""

from .backbone import TimmBackbone
from .detr import DetrBackbone
from .frameworks import FRAMEWORK_REGISTRY, Branch, Framework, ObjectPredictor, Outputs, Reasoning
from .hgm import HierarchyGuidedModule
from .meta_arch import SceneGraphRCNN
from .pair_graph import PairGraph
from .relation_head import RelationHead

__all__ = [
    "FRAMEWORK_REGISTRY",
    "Branch",
    "DetrBackbone",
    "Framework",
    "HierarchyGuidedModule",
    "ObjectPredictor",
    "Outputs",
    "PairGraph",
    "Reasoning",
    "RelationHead",
    "SceneGraphRCNN",
    "TimmBackbone",
]
