"""Fitting, on validation data, how far a model's probabilities can be believed."""

import numpy as np
from detectron2.config import CfgNode
from detectron2.evaluation import inference_context
from detectron2.utils import comm

from hier_sgg.annotations import Dataset
from hier_sgg.data import build_test_loader, hierarchy_of, vocabulary_of
from hier_sgg.hierarchy import Calibration
from hier_sgg.modeling import SceneGraphRCNN

MAX_IMAGES = 1000  # Four numbers are fitted, which more images would not change.


def calibrate(cfg: CfgNode, model: SceneGraphRCNN, dataset: Dataset) -> Calibration:
    """Run the model on the annotated boxes, and fit on the pairs that are annotated."""
    dataset = dataset.subset(dataset.counts()[:, 1] > 0)[:MAX_IMAGES]
    if not len(dataset) or model.relation_head is None:
        return Calibration()
    _, to_predicate = dataset.vocabulary.indices_in(vocabulary_of(cfg))
    # A model that finds the classes itself is calibrated with the classes that it finds.
    task = "predcls" if model.task == "predcls" or model.roi_heads is not None else "sgcls"
    rows = []
    with inference_context(model):
        for (inputs,) in build_test_loader(cfg, dataset):
            graph = dataset[inputs["index"]]
            relations = model.inference(inputs, task)["relations"].to("cpu")
            annotated: dict[tuple[int, ...], list[int]] = {}
            for pair, predicate in zip(
                graph.pairs.tolist(), to_predicate[graph.predicates], strict=True
            ):
                annotated.setdefault(tuple(pair), []).append(predicate)
            for pair, scores in zip(
                relations.pairs.tolist(), relations.values.numpy(), strict=True
            ):
                if predicates := annotated.get(tuple(pair)):
                    rows.append((scores.copy(), np.isin(np.arange(len(scores)), predicates)))
    if not (rows := [row for rank in comm.all_gather(rows) for row in rank]):
        return Calibration()
    scores, truth = map(np.stack, zip(*rows, strict=True))
    return Calibration.fit(scores, truth, hierarchy_of(cfg))
