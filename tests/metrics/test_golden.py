import numpy as np
import pytest
from tests.metrics import golden
from tests.metrics.cases import scored

from hier_sgg.metrics import PROTOCOLS, rank_triplets


@pytest.mark.parametrize(("name", "case"), golden.CASES)
def test_golden_values(name, case):
    task, rules = golden.CASES[name, case]
    expected, protocol = golden.expected(name, case), PROTOCOLS[name].with_rules(**rules)
    candidates = golden.candidates(task, emptied="emptied" in case)
    result = scored(golden.truths(), candidates, protocol, task, zero_shot=golden.ZERO_SHOT)
    summary = result.summary()
    for key, value in expected["metrics"].items():
        assert summary[key] / 100 == pytest.approx(value, abs=1e-9), key
    for count in ("images", "zero_shot_images") if name == "vg150" else ("relations",):
        assert summary[count] == expected[count]

    images = result.truth.images[result.rows]
    matches = {recall.name: recall.match for recall in protocol.recalls(task)}
    for key, per_image in expected["hits"].items():
        recall, k = key.split("@")
        hits = np.bincount(images, result.tally.places[matches[recall]][result.rows] < int(k))
        assert hits[np.unique(images)].tolist() == per_image, key

    if name == "fnet":
        ranking = protocol.match(task).ranking
        rules = {"predicates_per_pair": ranking.predicates_per_pair, "nms": ranking.nms}
        lengths = [len(rank_triplets(c, top_k=10_000, **rules).pairs) for c in candidates]
        assert lengths == expected["triplets_kept"]
