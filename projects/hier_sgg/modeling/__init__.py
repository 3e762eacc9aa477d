"""The models. Importing this package adds them to Detectron2's registries. Start at meta_arch.py.

Shape letters, used throughout:

    N  objects                        C  object classes; index C is background
    P  ordered pairs of objects       K  predicates; index K is "not related"
    M  regions                        G  parents of predicates; index G is "not related"
    L  pixels of a pooled region      D  feature channels
    B  images                         W  the width of a pair's vector

A batch is one disjoint graph: N, P and M count over all its images. Region maps are (M, L, D),
channels last, so that a 1×1 convolution is a linear layer. Boxes are continuous
[x1, y1, x2, y2] in the pixels of the resized image, until the decoder scales them back.
"""

from .backbones import DetrBackbone, Features, TimmBackbone
from .classifiers import CLASSIFIER_REGISTRY, PredicateClassifier
from .frameworks import FRAMEWORK_REGISTRY, Branch, Framework, ObjectPredictor, Outputs, Reasoning
from .meta_arch import SceneGraphRCNN
from .objects import Objects
from .pair_graph import PairGraph
from .relation import HierarchyGuidedModule, RelationHead
from .sources import SOURCE_REGISTRY, Source
from .stage import Stage

STAGE_REGISTRIES = SOURCE_REGISTRY, FRAMEWORK_REGISTRY, CLASSIFIER_REGISTRY

__all__ = [
    "CLASSIFIER_REGISTRY",
    "FRAMEWORK_REGISTRY",
    "SOURCE_REGISTRY",
    "STAGE_REGISTRIES",
    "Branch",
    "DetrBackbone",
    "Features",
    "Framework",
    "HierarchyGuidedModule",
    "ObjectPredictor",
    "Objects",
    "Outputs",
    "PairGraph",
    "PredicateClassifier",
    "Reasoning",
    "RelationHead",
    "SceneGraphRCNN",
    "Source",
    "Stage",
    "TimmBackbone",
]
