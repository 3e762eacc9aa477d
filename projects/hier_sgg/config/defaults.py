"""The settings that all models share. Each backbone and stage adds its own, in its own file."""

import warnings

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

from hier_sgg.data import LabelSpace, register_standard_datasets
from hier_sgg.modeling import STAGE_REGISTRIES
from hier_sgg.modeling.backbones import CONFIG_SECTIONS

from .safetensors_support import let_detectron2_read_safetensors

PathManager.set_logging(False)  # Its telemetry prints a traceback on the first file access.
warnings.filterwarnings("ignore", "torch.meshgrid")  # From Detectron2's anchors, on every run.


def add_hier_sgg_config(cfg: CfgNode) -> None:
    """Add the project's keys to a Detectron2 config, and register its models and data sets.

    Of Detectron2's own settings only MODEL.DEVICE changes: to the CPU, where there is no GPU.
    """
    register_standard_datasets()
    let_detectron2_read_safetensors()
    if not torch.cuda.is_available():
        cfg.MODEL.DEVICE = "cpu"
    _add_run_config(cfg)
    _add_model_config(cfg.MODEL)
    for add_section in CONFIG_SECTIONS:
        add_section(cfg)
    for registry in STAGE_REGISTRIES:
        for _, stage in registry:
            stage.add_config(cfg)


def default_config() -> CfgNode:
    """What `load_config` starts from."""
    cfg = get_cfg()
    add_hier_sgg_config(cfg)
    cfg.SEED, cfg.MODEL.META_ARCHITECTURE = 0, "SceneGraphRCNN"
    return cfg


def _add_run_config(cfg: CfgNode) -> None:
    # Like TRAIN and TEST: registered names, or paths to annotation files or folders.
    cfg.DATASETS.VAL = ()
    # Without VAL, this share of TRAIN (at most 1,000 images) is held out in its place.
    cfg.DATASETS.VAL_FRACTION = 0.08
    # Annotations without photos, which teach relations where their names match the model's.
    cfg.DATASETS.LAYOUTS = ()
    # Lists of classes, such as [[horse, zebra]]: the rest get copies of the first one's LAYOUTS.
    cfg.DATASETS.ALIKE = []

    # For DATALOADER.SAMPLER_TRAIN; docs/debiasing.md has the samplers.
    cfg.DATALOADER.PREDICATE_THRESHOLD = 0.1  # Predicates below this share are repeated.
    cfg.DATALOADER.DROP_RATE = 0.9  # How readily BiLevelSampler ignores the commoner relations.
    cfg.DATALOADER.setdefault("RANDOM_SUBSET_RATIO", 1.0)  # Detectron2 reads it, but lacks it.

    cfg.SOLVER.LAYOUTS_PER_BATCH = 16  # Beside IMS_PER_BATCH, if there are DATASETS.LAYOUTS.
    # Fine-tuning ends after this many passes over the data, if that is before MAX_ITER. 0 turns
    # that off, and so does a MAX_ITER in a later config file or on the command line.
    cfg.SOLVER.TUNING_EPOCHS = 0.0
    cfg.SOLVER.OPTIMIZER = "SGD"  # or "AdamW"
    cfg.SOLVER.BACKBONE_LR_FACTOR = 1.0
    cfg.SOLVER.BACKBONE_START_ITER = 0  # The backbone's rate is 0 before this iteration.
    cfg.SOLVER.MAX_GRAD_NORM = 10.0  # Over all parameters together; 0 turns clipping off.
    cfg.SOLVER.WEIGHT_DECAY_FREQUENCY_BIAS = None  # Of its table; None is WEIGHT_DECAY.

    # Multiply the rate by GAMMA after PATIENCE validations in a row that do not raise
    # TEST.BEST_METRIC by more than THRESHOLD points. A PATIENCE of 0 turns that off.
    cfg.SOLVER.PLATEAU = CfgNode()
    cfg.SOLVER.PLATEAU.PATIENCE = 0
    cfg.SOLVER.PLATEAU.THRESHOLD = 0.1
    cfg.SOLVER.PLATEAU.LAST = 3  # Training ends at this plateau.

    cfg.TEST.PROTOCOLS = ("vg150", "fnet")
    cfg.TEST.BEST_METRIC = "vg150/R@50"  # Picks the final weights on VAL, if EVAL_PERIOD > 0.
    cfg.TEST.NUM_PICTURES = 24
    # Skip the pairs whose objects score too low to reach any list that PROTOCOLS read.
    cfg.TEST.EARLY_STOP = True
    # Score predicates as if every pair were related, for protocols in which the pairs are given.
    cfg.TEST.GIVEN_RELATED = False
    # For `predict`'s short graph: below which scores an object, and a triplet, is a guess.
    cfg.TEST.SURE_SCORES = (0.0, 0.0)
    # The words to answer in, or [vrd], [vg150] or [psg]. Empty, they are all the model's own.
    cfg.TEST.OBJECTS = []
    cfg.TEST.PREDICATES = []


def _add_model_config(model: CfgNode) -> None:
    # "float32", "bfloat16", or "auto": bfloat16 where the hardware computes in it natively.
    model.PRECISION = "auto"
    # Where SGDet's objects come from: RPN, RCNN, Detr, Detections or another in SOURCE_REGISTRY.
    # Empty, it is the detector that the rest of the config describes.
    model.SOURCE = ""
    # What a LazyConfig passed to the stages' constructors, each as "Class.argument=JSON".
    model.STAGE_ARGUMENTS = []
    # On, the backbone and the source stay as they are in MODEL.WEIGHTS.
    model.FROZEN_DETECTOR = False
    # Off, the model only detects, to be loaded later with FROZEN_DETECTOR.
    model.RELATION_ON = True
    # On, a model that starts from MODEL.WEIGHTS keeps their words, and what it knows of them.
    # Off, it has only the data's words, and all its layers learn at the full rate.
    model.KEEP_WORDS = True

    model.BACKBONE.FROZEN = False
    # Disk space for a frozen backbone's output on training images; 0 turns the cache off.
    model.BACKBONE.CACHE_GIB = 8.0

    model.HIERARCHY = CfgNode()
    model.HIERARCHY.FILE = ""  # A hierarchy file or a shipped name; else it is built from TRAIN.
    model.HIERARCHY.METHOD = "keyword"
    model.HIERARCHY.NUM_GROUPS = 0  # 0 lets the method choose.
    model.HIERARCHY.ENCODER = ""  # A text encoder's name or folder; by default, by the language.
    model.HIERARCHY.VECTORS = ""  # A word2vec or GloVe file, for METHOD "word2vec".

    # Never set by hand: `configure_from_data` fills this in, and a model file carries it.
    model.DATA = CfgNode(LabelSpace((), (), (), (), (), ()).settings())

    model.ROI_RELATION_HEAD = _relation_head_config()


def _relation_head_config() -> CfgNode:
    head = CfgNode()
    head.NAME = "RelationHead"  # In ROI_HEADS_REGISTRY.
    head.TASK = "sgdet"
    # Or ISGG, MSDN, GraphRCNN, NeuralMotifs, Transformer, Motifs, Light, Frequency.
    head.FRAMEWORK = "FNet"
    # Linear, ParentFirst or Text. Empty, it is one of the first two, by PARENT_FIRST.
    head.CLASSIFIER = ""
    head.IN_FEATURES = []  # Empty, those of MODEL.ROI_HEADS, or else the backbone's last.
    head.POOLER_RESOLUTION = 7
    head.POOLER_SAMPLING_RATIO = 0
    head.POOL_ALL_LEVELS = False  # Pool each region from all of IN_FEATURES, side by side.
    head.CHANNELS = 512  # Of the region maps, and of F-Net's object vectors.
    head.REGION_CONVS = 2
    head.DROPOUT = 0.0  # Of whole channels of the pooled features.
    # A GloVe file that NeuralMotifs' and Transformer's class vectors start from; else at random.
    head.CLASS_VECTORS = ""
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
    head.CUES.COUNT_OVERLAPPING_ONLY = False  # The bias counts only relations whose boxes overlap.

    # τ: at inference, τ·log(prior) is taken off the logits. None is 0, except that fine-tuning
    # keeps the τ of its first weights, and so does scoring a named or a fine-tuned model.
    head.LOGIT_ADJUSTMENT = None
    # Rank by the total direct effect of [appearance, cues], or of one of them. Train with it set.
    head.TDE = []
    # How often the training labels name a verb where there is one, and not just "on" or "in".
    head.VERB_RATE = 1.0
    # How often they list a true relation at all. The short graph's scores make up for the rest.
    head.LABEL_RATE = 1.0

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
    head.SAMPLER.PAIRS_PER_RELATION = 0  # The most for one annotated pair; 0 sets no limit.
    head.SAMPLER.FOREGROUND_PAIRS_ONLY = False  # Draw unrelated pairs from matched objects only.

    head.LOSS = CfgNode()
    head.LOSS.FINE_WEIGHT = 1.0
    head.LOSS.COARSE_WEIGHT = 1.0
    head.LOSS.VERB_WEIGHT = 0.0  # Of the choice among verbs, for data that also says "on" or "in".
    head.LOSS.BOX_WEIGHT = 0.5
    head.LOSS.BOX_BETA = 1.0  # Of smooth L1; 0 is plain L1.
    head.LOSS.CLASS_WEIGHT_POWER = 0.0  # A class of n samples weighs (n_max / n) to this power.
    head.LOSS.BALANCE_BACKGROUND = False  # Background weighs foreground count / its own count.
    head.LOSS.CLASS_BALANCE = 0.0  # β: a predicate of n samples weighs (1 - β) / (1 - βⁿ).
    head.LOSS.LOGIT_ADJUSTMENT = 0.0  # τ: in training, τ·log(prior) is added to its logit.

    # For the objects that the head itself detects; 1 turns suppression off.
    head.OBJECT_NMS_THRESH = 0.5
    head.OBJECT_NMS_PER_CLASS = True
    return head
