"""A run that goes on from a trained model, adds the data's words to it, and forgets none."""

import logging
import math
from dataclasses import replace

from detectron2.config import CfgNode

from hier_sgg.annotations import Dataset
from hier_sgg.checkpoint.transfer import Build, carry_over, name_axes, respelled
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.config.model_checks import RATES
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Calibration
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.modeling.word_vectors import WordVectors

from .origins import predicate_origins
from .output_words import answer_in_all_words, score_in_data_words
from .step_shares import RELATION_PARTS, StepShares

logger = logging.getLogger(__name__)


class FineTuning:
    """What such a run does differently. The trainer calls `configure`, and then `prepare`.

    Attributes:
        start: MODEL.WEIGHTS.
        carried: the same, with their rows where the run's model has those names.
        shares: of each step, for the weights of that model.
    """

    carried: Weights
    shares: StepShares

    def __init__(self, cfg: CfgNode, start: Weights, train: Dataset) -> None:
        self.asked, self.start, self.data_words = cfg.clone(), start, train.vocabulary

    @classmethod
    def configure(cls, cfg: CfgNode, train: Dataset, start: Weights | None) -> "FineTuning | None":
        """Fit the schedule and the words of the output to the data. None for any other run."""
        model, solver = cfg.MODEL, cfg.SOLVER
        if not (model.KEEP_WORDS and model.RELATION_ON):
            return None
        if not (start and start.labels and start.has_relations):
            return None
        if start.info:
            keep_ranking(cfg, start.info.cfg)
        tuning = cls(cfg, start, train)
        score_in_data_words(cfg, train.vocabulary, start)
        if solver.TUNING_EPOCHS > 0:
            steps = math.ceil(solver.TUNING_EPOCHS * len(train) / max(solver.IMS_PER_BATCH, 1))
            steps = min(solver.MAX_ITER, max(steps, 2 * solver.WARMUP_ITERS))
            solver.BASE_LR *= math.sqrt(solver.MAX_ITER / steps)  # Or new rows would stop short.
            solver.MAX_ITER = steps
        logger.info(f"Fine-tuning {start.path} for {solver.MAX_ITER:,} steps")
        return tuning

    def prepare(self, model: SceneGraphRCNN, build: Build) -> None:
        """Before the optimizer is built. `build` makes the same model for other names."""
        assert self.start.labels is not None
        assert model.classifier is not None
        new, origins = model.labels, {}
        old = respelled(self.start.labels, new.objects, new.predicates)
        if not model.classifier.is_open:
            encoder = self.asked.MODEL.ROI_RELATION_HEAD.TEXT.ENCODER
            origins = predicate_origins(old.predicates, new, encoder)
        axes = name_axes(old, model, build)
        self.carried = carry_over(self.start, model, build, origins, axes)
        for part in model.modules():
            if isinstance(part, WordVectors):  # They are an open model's rows.
                part.requires_grad_(True)
        self.shares = StepShares(model, old, self._kept_tensors(model), axes)

    def as_asked(self, cfg: CfgNode) -> CfgNode:
        """A copy of the run's config, not frozen, with the output words that the user gave."""
        cfg = cfg.clone()
        cfg.defrost()
        cfg.TEST.OBJECTS, cfg.TEST.PREDICATES = self.asked.TEST.OBJECTS, self.asked.TEST.PREDICATES
        return cfg

    def for_saving(self, cfg: CfgNode, calibration: Calibration) -> tuple[CfgNode, Calibration]:
        """The config with old and new words, and a calibration, the start's if need be."""
        answer_in_all_words(cfg := self.as_asked(cfg), self.data_words, self.start)
        if self.start.info and not calibration.pairs:  # Its thresholds were for other data.
            return cfg, replace(self.start.info.calibration, thresholds=())
        return cfg, calibration

    def _kept_tensors(self, model: SceneGraphRCNN) -> set[str]:
        """The names of those that go on from `start`. A head that does not fit is refused."""
        own, stored = model.state_dict(), self.carried.tensors
        misshapen = [
            name for name in own if name in stored and stored[name].shape != own[name].shape
        ]
        lost = [x for x in self.start.unused_by(model) + misshapen if x.startswith(RELATION_PARTS)]
        if lost and self.asked.MODEL.FROZEN_DETECTOR:  # The weights were given for their detector.
            return set()
        if lost:
            raise InputError(
                f"{self.start.path} has another relation head than the config, which has no place "
                f"for its {lost[0]}. To fine-tune it, give its run's config.yaml, or "
                "small/closed.yaml for a small model without the Text classifier. To train a new "
                "head on its other layers, add MODEL.KEEP_WORDS false"
            )
        return set(stored) - set(misshapen)


def keep_ranking(cfg: CfgNode, trained: CfgNode) -> None:
    """Weigh predicates against each other as the `trained` model did, where `cfg` does not say."""
    head, earlier = cfg.MODEL.ROI_RELATION_HEAD, trained.MODEL.ROI_RELATION_HEAD
    if head.LABEL_RATE == 1 != earlier.LABEL_RATE:  # The scores' scale comes with its thresholds.
        cfg.TEST.SURE_SCORES = trained.TEST.SURE_SCORES
    if head.LOGIT_ADJUSTMENT is None:
        head.LOGIT_ADJUSTMENT = earlier.LOGIT_ADJUSTMENT
    head.update({key: earlier[key] for key in RATES if head[key] == 1})
    head.TEXT.RIVALS = head.TEXT.RIVALS or earlier.TEXT.RIVALS
