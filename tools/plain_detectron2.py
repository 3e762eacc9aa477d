"""CONFIG [KEY VALUE ...]: our head in Detectron2's own trainer, loaders and test loop."""

import sys

from detectron2.data import build_detection_test_loader, build_detection_train_loader
from detectron2.engine import DefaultTrainer
from detectron2.evaluation import inference_on_dataset

from hier_sgg import SceneGraphEvaluator, SceneGraphMapper, configure_from_data, load_config


class Trainer(DefaultTrainer):
    @classmethod
    def build_train_loader(cls, cfg: object) -> object:
        return build_detection_train_loader(cfg, mapper=SceneGraphMapper(cfg, True))


cfg = load_config(sys.argv[1], sys.argv[2:])
train, _ = configure_from_data(cfg)
trainer, test_set = Trainer(cfg), cfg.DATASETS.TEST[0]
trainer.model.fit_priors(train)
trainer.train()
loader = build_detection_test_loader(cfg, test_set, mapper=SceneGraphMapper(cfg, False))
evaluator = SceneGraphEvaluator(test_set, trainer.model.labels.vocabulary, task=trainer.model.task)
print(inference_on_dataset(trainer.model, loader, evaluator))
