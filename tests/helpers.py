"""Narrow models and small inputs for the tests that need Detectron2."""

import torch
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage

from hier_sgg.config import load_config, merge_settings
from hier_sgg.data import LabelSpace, Relations
from hier_sgg.modeling import CLASSIFIER_REGISTRY, FRAMEWORK_REGISTRY, SOURCE_REGISTRY
from hier_sgg.structures import SceneGraph, Vocabulary

HEAD = "MODEL.ROI_RELATION_HEAD"
FRAMEWORKS, SOURCES, CLASSIFIERS = (
    [name for name, _ in registry]
    for registry in (FRAMEWORK_REGISTRY, SOURCE_REGISTRY, CLASSIFIER_REGISTRY)
)
WITH_REGIONS = [name for name in FRAMEWORKS if FRAMEWORK_REGISTRY.get(name).pools_regions]
VOCABULARY = Vocabulary(("cat", "mat", "hat"), ("on", "sitting on", "left of", "right of"))
DATA = {
    "OBJECTS": list(VOCABULARY.objects),
    "PREDICATES": list(VOCABULARY.predicates),
    "PARENTS": ["on", "beside"],
    "PARENT_INDEX": [0, 0, 1, 1],
    "OBJECT_COUNTS": [5, 3, 1],
    "PREDICATE_COUNTS": [16, 4, 1, 0],
}
LABELS = LabelSpace.from_settings(DATA | {"SYNONYMS": True})
NARROW = {
    "MODEL.DEVICE": "cpu",
    "MODEL.PRECISION": "float32",
    "MODEL.RPN.CONV_DIMS": [8],
    "MODEL.RPN.POST_NMS_TOPK_TRAIN": 10,
    "MODEL.RPN.POST_NMS_TOPK_TEST": 10,
    "DATALOADER.NUM_WORKERS": 0,
    HEAD: {
        "CHANNELS": 16,
        "POOLER_RESOLUTION": 3,
        "CUES": {"CHANNELS": 16},
        "ISGG": {"FC_DIM": 16, "DIM": 8},
        "MSDN": {"DIM": 16, "GATES": 4},
        "GRAPH_RCNN": {"DIM": 16},
        "MOTIFS": {"FC_DIM": 16, "DIM": 8},
        "NEURAL_MOTIFS": {"FC_DIM": 16, "DIM": 8, "EMBED_DIM": 4},
        "TRANSFORMER": {"FC_DIM": 16, "DIM": 8, "EMBED_DIM": 4, "HEADS": 2, "INNER_DIM": 16},
    },
}
NEEDS = {
    "Frequency": {
        HEAD: {"CUES.FREQUENCY_BIAS": True, "HGFL": False, "CLASSIFIER": "Linear"},
    },
    "RCNN": {
        "MODEL.ROI_HEADS": {"NAME": "StandardROIHeads", "IN_FEATURES": ["stage2"]},
        "MODEL.ROI_BOX_HEAD": {"NAME": "FastRCNNConvFCHead", "NUM_FC": 1, "FC_DIM": 16},
        "TEST.DETECTIONS_PER_IMAGE": 10,
    },
    "Detr": {"MODEL.BACKBONE.NAME": "build_detr_backbone", f"{HEAD}.IN_FEATURES": ["detr"]},
}
BOXES = [[4, 4, 30, 30], [20, 24, 60, 46], [34, 2, 56, 20], [2, 34, 18, 46]]


def narrow_config(settings=None, path="quickstart.yaml", **head):
    """A shipped config, narrowed. Keywords are settings of the relation head."""
    cfg = load_config(path)
    for layer in (NARROW, settings or {}, {HEAD: head}):
        merge_settings(cfg, layer, "the test")
    return cfg


def config_with(framework="FNet", source="RPN", tiny_hub=None, **head):
    """A narrow config with these stages, and with the settings that they ask for."""
    cfg = narrow_config({"MODEL.SOURCE": source}, FRAMEWORK=framework, **head)
    if framework not in WITH_REGIONS:
        merge_settings(cfg, {HEAD: {"REGION_CONVS": 0, "FUSION": "none"}}, "the test")
    for stage in framework, source:
        merge_settings(cfg, NEEDS.get(stage, {}), "the test")
    merge_settings(cfg, tiny_hub or {}, "the test")
    return cfg


def make_model(cfg, labels=LABELS):
    labels.write_to(cfg)
    torch.manual_seed(0)
    model = build_model(cfg)
    model.fit_priors([SceneGraph.build(VOCABULARY, "a", BOXES[:2], [0, 1], [(0, 1, 0)])])
    return model


def make_input(num_boxes=4, relations=((0, 1, 0), (2, 0, 3), (0, 1, 1)), size=(48, 64), seed=0):
    rows = torch.tensor(relations, dtype=torch.int64).view(-1, 3)
    generator = torch.Generator().manual_seed(seed)
    boxes = Boxes(torch.tensor(BOXES[:num_boxes]).view(-1, 4))
    classes = torch.arange(num_boxes) % 3
    scores = torch.linspace(0.9, 0.5, num_boxes)
    return {
        "detections": Instances(size, pred_boxes=boxes, pred_classes=classes, scores=scores),
        "image": torch.randint(256, (3, *size), dtype=torch.uint8, generator=generator),
        "height": 2 * size[0],
        "width": 2 * size[1],
        "instances": Instances(size, gt_boxes=boxes, gt_classes=classes),
        "relations": Relations(rows[:, :2], rows[:, 2]),
    }


def awkward_inputs():
    return {
        "no boxes": make_input(0, ()),
        "one box": make_input(1, ()),
        "no relations": make_input(3, ()),
        "self-relation": make_input(1, [(0, 0, 1)]),
    }


def backward(model, batch):
    """One step's losses, with fresh gradients in the model."""
    model.train().zero_grad()
    with EventStorage():
        losses = model(batch)
    sum(losses.values()).backward()
    return losses


def random_boxes(count, seed=0, size=100.0):
    generator = torch.Generator().manual_seed(seed)
    corner = torch.rand(count, 2, generator=generator) * size * 0.7
    extent = 2 + torch.rand(count, 2, generator=generator) * size * 0.5
    return torch.cat([corner, corner + extent], 1)


def plain_iou(a, b):
    a, b = [float(x) for x in a], [float(x) for x in b]
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    joint = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / joint if joint else 0.0
