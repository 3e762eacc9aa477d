"""The project's config keys, and reading a config safely."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from hier_sgg.errors import InputError

try:
    import torch
    from detectron2.config import CfgNode, get_cfg
    from detectron2.utils.file_io import PathManager
except ModuleNotFoundError as error:
    raise InputError(
        f"this needs {error.name}, which is not installed. Start the command with ./run from a "
        "checkout, or install Detectron2 first: conda install -c conda-forge detectron2"
    ) from error

LAYOUT_STRIDE = 16  # Canvas pixels to a cell of the layout backbone's map.

PathManager.set_logging(False)  # Its telemetry prints a traceback on the first file access.
warnings.filterwarnings("ignore", "torch.meshgrid")  # From Detectron2's anchors, on every run.


def add_hier_sgg_config(cfg: CfgNode) -> None:
    """Add the project's keys to a Detectron2 config, and register its models and data sets."""
    import_module("hier_sgg.modeling")
    import_module("hier_sgg.data").register_standard_datasets()

    cfg.SEED = 0
    cfg.INPUT.FORMAT = "RGB"

    # Like TRAIN and TEST: registered names, or paths to annotation files or folders.
    cfg.DATASETS.VAL = ()
    # Without VAL, this share of TRAIN (at most 1,000 images) is held out in its place.
    cfg.DATASETS.VAL_FRACTION = 0.08
    # Annotations without photos, which teach relations where their names match the model's.
    cfg.DATASETS.LAYOUTS = ()
    # Lists of classes, such as [[horse, zebra]]: the rest get copies of the first one's LAYOUTS.
    cfg.DATASETS.ALIKE = []

    cfg.SOLVER.LAYOUTS_PER_BATCH = 16  # Beside IMS_PER_BATCH, if there are DATASETS.LAYOUTS.
    cfg.SOLVER.OPTIMIZER = "SGD"  # or "AdamW"
    cfg.SOLVER.BACKBONE_LR_FACTOR = 1.0
    cfg.SOLVER.DETECTOR_LR_FACTOR = 1.0  # For MODEL.DETR.TUNE's heads; its decoder gets a tenth.
    cfg.SOLVER.BACKBONE_START_ITER = 0  # The backbone's rate is 0 before this iteration.
    cfg.SOLVER.MAX_GRAD_NORM = 10.0  # Over all parameters together; 0 turns clipping off.

    cfg.TEST.PROTOCOLS = ("vg150", "fnet")
    cfg.TEST.BEST_METRIC = "vg150/R@50"  # Picks the final weights on VAL, if EVAL_PERIOD > 0.
    cfg.TEST.NUM_PICTURES = 24
    # Skip the pairs whose objects score too low to reach any list that PROTOCOLS read.
    cfg.TEST.EARLY_STOP = True
    # Score predicates as if every pair were related, for protocols in which the pairs are given.
    cfg.TEST.GIVEN_RELATED = False
    # For `predict`'s short graph: below which scores an object, and a triplet, is a guess.
    cfg.TEST.SURE_SCORES = (0.0, 0.0)

    model = cfg.MODEL
    model.META_ARCHITECTURE = "SceneGraphRCNN"
    model.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
    # "float32", "bfloat16", or "auto": bfloat16 where the hardware computes in it natively.
    model.PRECISION = "auto"
    # Off, the model is a plain Faster R-CNN, to be loaded later with FROZEN_DETECTOR.
    model.RELATION_ON = True
    # On, SGDet takes its objects from the Faster R-CNN (MODEL.ROI_HEADS) in MODEL.WEIGHTS.
    # Off, the relation head classifies and refines the RPN's proposals itself.
    model.FROZEN_DETECTOR = False

    model.RPN.NMS_THRESH_TEST = 0.0  # At inference; 0 keeps NMS_THRESH.

    model.BACKBONE.FROZEN = False
    # Disk space for a frozen backbone's output on training images; 0 turns the cache off.
    model.BACKBONE.CACHE_GIB = 8.0

    model.TIMM = CfgNode()  # For MODEL.BACKBONE.NAME "build_timm_backbone".
    model.TIMM.NAME = "vgg16.tv_in1k"
    model.TIMM.PRETRAINED = True
    model.TIMM.OUT_INDICES = (4,)  # timm's feature indices; index i is the feature "stage{i}".
    model.TIMM.IMAGE_SIZE = 0  # For models of one input size, such as ViT; 0 keeps their own.

    # For "build_detr_backbone": objects from a pretrained detector of the DETR family.
    model.DETR = CfgNode()
    model.DETR.NAME = "facebook/detr-resnet-50"  # On the Hugging Face hub, or a folder.
    # What learns the data's classes: "none", the detector's own "decoder", or new "heads".
    model.DETR.TUNE = "heads"
    model.DETR.VIT = "vit_small_patch14_dinov2.lvd142m"  # More features for the heads, or "".
    model.DETR.VIT_SIZE = 336
    model.DETR.DROPOUT = 0.1
    model.DETR.ALIASES = []  # [our class, the detector's] where the two have other names.
    model.DETR.EXTRA_CLASSES = []  # The detector's classes to keep though the data lacks them.
    model.DETR.DETECTIONS = 48  # The most objects in an image.
    model.DETR.NMS_THRESH = 0.4  # Within a class.

    model.LAYOUT = CfgNode()  # For "build_layout_backbone", which reads boxes instead of pixels.
    model.LAYOUT.CHANNELS = 32
    model.LAYOUT.GRID = 24  # Cells along the longer side. Its feature is "layout".

    model.HIERARCHY = CfgNode()
    model.HIERARCHY.FILE = ""  # A hierarchy file or a shipped name; else it is built from TRAIN.
    model.HIERARCHY.METHOD = "keyword"
    model.HIERARCHY.NUM_GROUPS = 0  # 0 lets the method choose.
    model.HIERARCHY.VECTORS = ""  # A word2vec or GloVe file, for METHOD "word2vec".

    # Never set by hand: `configure_from_data` fills this in, and a model file carries it.
    model.DATA = CfgNode()
    model.DATA.OBJECTS = []
    model.DATA.PREDICATES = []
    model.DATA.PARENTS = []
    model.DATA.PARENT_INDEX = []
    model.DATA.OBJECT_COUNTS = []
    model.DATA.PREDICATE_COUNTS = []

    model.ROI_RELATION_HEAD = _relation_head_config()


def _relation_head_config() -> CfgNode:
    head = CfgNode()
    head.NAME = "RelationHead"  # In ROI_HEADS_REGISTRY.
    head.TASK = "sgdet"
    head.FRAMEWORK = "FNet"  # Or ISGG, MSDN, GraphRCNN, Motifs, Light, Frequency.
    head.IN_FEATURES = ["stage4"]
    head.POOLER_RESOLUTION = 7
    head.POOLER_SAMPLING_RATIO = 0
    head.CHANNELS = 512  # Of the region maps, and of F-Net's object vectors.
    head.REGION_CONVS = 2
    head.DROPOUT = 0.0  # Of whole channels of the pooled features.
    head.SELF_PAIRS = False  # Whether an object can be related to itself.

    # Three ways to use the hierarchy: ours, then the paper's two. docs/study.md compares them.
    head.PARENT_FIRST = True  # Predict the parent, and the predicate among its siblings.
    head.HGFL = False  # Train a coarse branch on the parent predicates.
    head.FUSION = "none"  # How it refines the fine regions: none, concat, attention or hgm.
    head.HGM_POOLING = "max"  # θ of Eq. 3: max or mean.
    head.NORM = "BN"  # In HGM: BN, SyncBN or GN.
    head.OBJECT_NORM = ""  # After the object encoder's layers: the same choices, or none.

    # Evidence beside the pixels. The paper uses none of it.
    head.CUES = CfgNode()
    head.CUES.LABELS = False
    head.CUES.GEOMETRY = False
    head.CUES.CHANNELS = 256
    head.CUES.DROPOUT = 0.0
    # The share of training labels that are hidden, so that unknown classes get sensible relations.
    head.CUES.UNKNOWN_RATE = 0.0
    head.CUES.FREQUENCY_BIAS = False
    head.CUES.TRAIN_FREQUENCY_BIAS = True
    head.LOGIT_ADJUSTMENT = 0.0  # τ: at inference, τ·log(prior) is taken off the logits.

    # What the whole image says about each object, by a Relation Network over all objects ("rn")
    # or over categories of them ("supervised", "kmeans" or "soft"), or "none".
    head.CONTEXT = CfgNode()
    head.CONTEXT.KIND = "none"
    head.CONTEXT.CATEGORIES = 8  # For kmeans and soft. The supervised categories are the classes.
    head.CONTEXT.CHANNELS = 64

    head.SAMPLER = CfgNode()  # Per training image.
    head.SAMPLER.OBJECTS = 256
    head.SAMPLER.OBJECT_POSITIVE_FRACTION = 0.5
    head.SAMPLER.IOU_THRESHOLDS = (0.4, 0.5)  # Background below the first; matched from the second.
    head.SAMPLER.APPEND_GT = True
    head.SAMPLER.PAIRS = 512
    head.SAMPLER.PAIR_POSITIVE_FRACTION = 0.5
    head.SAMPLER.FOREGROUND_PAIRS_ONLY = False  # Draw unrelated pairs from matched objects only.

    head.LOSS = CfgNode()
    head.LOSS.FINE_WEIGHT = 1.0
    head.LOSS.COARSE_WEIGHT = 1.0
    head.LOSS.BOX_WEIGHT = 0.5
    head.LOSS.BOX_BETA = 1.0  # Of smooth L1; 0 is plain L1.
    head.LOSS.CLASS_WEIGHT_POWER = 0.0  # A class of n samples weighs (n_max / n) to this power.
    head.LOSS.BALANCE_BACKGROUND = False  # Background weighs foreground count / its own count.

    # For the objects that the head itself detects; 1 turns suppression off.
    head.OBJECT_NMS_THRESH = 0.5
    head.OBJECT_NMS_PER_CLASS = True

    head.FNET = CfgNode()
    head.FNET.BLOCKS = 1  # Of spatial-weighted message passing.
    head.FNET.SUBGRAPH_IOU = 0.5
    head.FNET.BOTTLENECK = True
    head.FNET.OBJECT_ATTENTION = False
    head.FNET.GEOMETRY = "sinusoid"  # How attention weighs geometry: sinusoid or mlp.
    head.FNET.DUPLICATE_REMOVAL = False

    head.ISGG = CfgNode()
    head.ISGG.FC_DIM = 4096
    head.ISGG.DIM = 512
    head.ISGG.DROPOUT = 0.5
    head.ISGG.STEPS = 2

    head.MSDN = CfgNode()
    head.MSDN.DIM = 1024
    head.MSDN.GATES = 128
    head.MSDN.STEPS = 1

    head.GRAPH_RCNN = CfgNode()
    head.GRAPH_RCNN.DIM = 1024
    head.GRAPH_RCNN.STEPS = 2
    head.GRAPH_RCNN.PAIRS = 256  # Kept by RePN, in training and at inference.
    head.GRAPH_RCNN.PAIR_NMS_THRESH = 0.7  # 1 turns it off.
    head.GRAPH_RCNN.ATTENTION = True

    head.MOTIFS = CfgNode()
    head.MOTIFS.FC_DIM = 4096
    head.MOTIFS.DIM = 512
    head.MOTIFS.OBJECT_LAYERS = 1
    head.MOTIFS.EDGE_LAYERS = 1

    head.LIGHT = CfgNode()
    head.LIGHT.DIM = 64
    head.LIGHT.PAIRS = 512  # Scored at inference, out of an image's N × (N - 1).

    head.FREQUENCY = CfgNode()
    head.FREQUENCY.OVERLAPPING_ONLY = True
    return head


def reads_pixels(cfg: CfgNode) -> bool:
    return cfg.MODEL.BACKBONE.NAME != "build_layout_backbone"


def uses_detr(cfg: CfgNode) -> bool:
    return cfg.MODEL.BACKBONE.NAME == "build_detr_backbone"


def has_detector(cfg: CfgNode) -> bool:
    """Whether objects reach the relation head with final boxes and classes, not as proposals."""
    is_sgdet = cfg.MODEL.ROI_RELATION_HEAD.TASK == "sgdet"
    return is_sgdet and (cfg.MODEL.FROZEN_DETECTOR or uses_detr(cfg))


def one_of(key: str, value: Any, choices: Sequence[Any]) -> Any:
    """Return `value`, or refuse it in the name of the setting `key`."""
    if value not in choices:
        raise InputError(f"{key} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return value


def default_config() -> CfgNode:
    cfg = get_cfg()
    add_hier_sgg_config(cfg)
    return cfg
