"""The quickstart as a LazyConfig: its sizes, with the stages and the optimizer chosen here."""

import torch
from detectron2.config import LazyCall as L
from detectron2.solver import WarmupParamScheduler, get_default_optimizer_params
from fvcore.common.param_scheduler import CosineParamScheduler

from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.modeling.backbones.timm_models import build_timm_backbone
from hier_sgg.modeling.classifiers import ParentFirst
from hier_sgg.modeling.frameworks.fnet import FNet
from hier_sgg.modeling.relation import RelationHead
from hier_sgg.modeling.sources import RPN

model = L(SceneGraphRCNN)(
    backbone=L(build_timm_backbone)(),
    source=L(RPN)(test_nms_thresh=0.5),
    relation_head=L(RelationHead)(framework=L(FNet)(), box_loss_weight=0.5),
    classifier=L(ParentFirst)(loss_weight=1.0, logit_adjustment=0.0),
)

optimizer = L(torch.optim.AdamW)(
    params=L(get_default_optimizer_params)(weight_decay_norm=0.0), lr=0.002, weight_decay=0.01
)
lr_multiplier = L(WarmupParamScheduler)(
    scheduler=L(CosineParamScheduler)(start_value=1.0, end_value=0.0),
    warmup_length=50 / 600,
    warmup_factor=0.001,
)
train = {"max_iter": 600, "eval_period": 300, "output_dir": "output/quickstart_lazy"}

# Any key of a YAML config.
settings = {
    "_BASE_": "quickstart.yaml",
    "DATASETS": {"TRAIN": ["shapes_train"], "TEST": ["shapes_test"]},
}
