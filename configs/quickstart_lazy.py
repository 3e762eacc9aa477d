"""The quickstart as a LazyConfig: its sizes and schedule, with the stages chosen here."""

from detectron2.config import LazyCall as L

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

train = {"max_iter": 600, "eval_period": 300, "output_dir": "output/quickstart_lazy"}

# Any key of a YAML config.
settings = {
    "_BASE_": "quickstart.yaml",
    "DATASETS": {"TRAIN": ["shapes_train"], "TEST": ["shapes_test"]},
    "SOLVER": {"OPTIMIZER": "AdamW", "BASE_LR": 0.002},
}
