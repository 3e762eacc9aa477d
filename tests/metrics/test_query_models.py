"""The lines that the docs give for RelTR."""

import re

import numpy as np
import pytest
import torch
from tests.conftest import ROOT
from tests.metrics.cases import VOCABULARY

from hier_sgg.annotations import Dataset
from hier_sgg.structures import SceneGraph


def test_the_documented_lines_score_reltrs_output():
    pages = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    (code,) = [x for x in re.findall(r"```python\n(.*?)```", pages, re.S) if "sub_logits" in x]
    boxes = [[20, 10, 60, 50], [100, 40, 200, 100], [0, 0, 20, 10]]
    relations = [(0, 1, 1), (0, 2, 2), (1, 2, 4), (2, 0, 0)]
    truth = SceneGraph.build(VOCABULARY, "a", boxes, [0, 1, 2], relations, width=200, height=100)
    centred = torch.tensor([[0.2, 0.3, 0.2, 0.4], [0.75, 0.7, 0.5, 0.6], [0.05, 0.05, 0.1, 0.1]])

    def logits(indices, count):
        """RelTR counts from 1, and its last column is "none"."""
        return 9 * torch.eye(count + 2)[np.add(indices, 1)][None]

    # The third query has the wrong predicate, and the fourth has its ends the wrong way round.
    subjects, objects, predicates = [0, 0, 1, 0], [1, 2, 2, 2], [1, 2, 3, 0]
    output = {"sub_logits": logits(subjects, 3), "obj_logits": logits(objects, 3)}
    output |= {"sub_boxes": centred[subjects][None], "obj_boxes": centred[objects][None]}
    output["rel_logits"] = logits(predicates, 5)
    dataset = Dataset.from_graphs([truth], VOCABULARY)
    exec(code, scope := {"dataset": dataset, "outputs": [output], "names": VOCABULARY})
    figures = scope["scorer"].results()["vg150"].figures()
    assert (figures["R@20"], figures["ng-R@20"]) == pytest.approx((50, 75))
