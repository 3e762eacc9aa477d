"""Fitting, on validation data, how far a model's probabilities can be believed."""

from itertools import chain

import numpy as np
from detectron2.config import CfgNode
from detectron2.evaluation import inference_context
from detectron2.utils import comm

from hier_sgg.annotations import Dataset
from hier_sgg.data import SceneGraphMapper, build_test_loader
from hier_sgg.hierarchy import Calibration
from hier_sgg.hierarchy.answers import ScoredPairs
from hier_sgg.modeling import SceneGraphRCNN

MAX_IMAGES = 1000  # With this many, a precision is known to about a point.


def score_annotated_pairs(cfg: CfgNode, model: SceneGraphRCNN, dataset: Dataset) -> ScoredPairs:
    """Run the model on the annotated boxes. A pair that it does not score gets a row of zeros."""
    dataset, vocabulary = dataset.subset(dataset.counts()[:, 1] > 0), model.decoder.words.vocabulary
    _, to_predicate = dataset.vocabulary.indices_in(vocabulary)
    # A model that finds the classes itself is judged with the classes that it finds.
    task = "predcls" if model.source.gives_names else "sgcls"
    tables = []  # One for each image.
    mapper = SceneGraphMapper(cfg, False, detect=False)
    with inference_context(model):
        for (inputs,) in build_test_loader(cfg, dataset, mapper) if len(dataset) else ():
            graph = dataset[inputs["index"]]
            graph = graph.select_relations(graph.pairs[:, 0] != graph.pairs[:, 1])
            scored = model.inference(inputs, task)["relations"].to("cpu")
            pairs, row = np.unique(graph.pairs, axis=0, return_inverse=True)
            scores, truth = table = np.zeros(
                (2, len(pairs), len(vocabulary.predicates)), np.float32
            )
            places, scored_rows = (pairs[:, None] == scored.pairs.numpy()).all(2).nonzero()
            scores[places] = scored.values.numpy()[scored_rows]
            predicates = to_predicate[graph.predicates]
            truth[row.ravel()[predicates >= 0], predicates[predicates >= 0]] = 1
            tables.append(table)
    tables = list(chain.from_iterable(comm.all_gather(tables)))
    no_pairs = np.zeros((2, 0, len(vocabulary.predicates)), np.float32)
    scores, truth = np.concatenate([no_pairs, *tables], 1)
    images = np.repeat(np.arange(len(tables)), [table.shape[1] for table in tables])
    return ScoredPairs(scores, truth > 0, images)


def calibrate(cfg: CfgNode, model: SceneGraphRCNN, dataset: Dataset) -> Calibration:
    if model.relation_head is None:
        return Calibration()
    pairs = score_annotated_pairs(cfg, model, dataset[:MAX_IMAGES])
    return Calibration.fit(pairs.scores, pairs.truth, model.decoder.words.hierarchy, pairs.images)
