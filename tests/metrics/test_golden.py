import numpy as np
import pytest
from tests.metrics.cases import GOLDEN_CASES, Golden, scored

from hier_sgg.metrics import PROTOCOLS, rank_triplets


@pytest.fixture(scope="module")
def golden(real_data):
    return Golden(real_data)


def test_every_case_is_covered(golden):
    cases = {(name, case) for name in ("vg150", "fnet") for case in golden.expected[name]}
    assert cases == set(GOLDEN_CASES)


@pytest.mark.parametrize(("name", "case"), GOLDEN_CASES)
def test_golden_values(golden, name, case):
    task, rules = GOLDEN_CASES[name, case]
    expected, protocol = golden.expected[name][case], PROTOCOLS[name].with_rules(**rules)
    candidates = list(golden.candidates(task, emptied="emptied" in case))
    result = scored(golden.truths, candidates, protocol, task, zero_shot=golden.zero_shot)
    summary = result.summary()
    for key, value in expected["metrics"].items():
        assert summary[key] / 100 == pytest.approx(value, abs=1e-9), key

    images = result.truth.images[result.rows]
    rows = np.bincount(images)
    recalls = {recall.name: recall for recall in protocol.recalls(task)}

    def hits(key):
        recall, k = key.split("@")
        return np.bincount(images, result.tally.places[recalls[recall].match][result.rows] < int(k))

    if name == "vg150":
        assert summary["images"] == expected["images_counted"]
        assert summary["zero_shot_images"] == expected["zeroshot_images"]
        for key, values in expected["per_image"].items():
            assert hits(key)[rows > 0] / rows[rows > 0] == pytest.approx(values, abs=1e-9), key
        for key, values in expected["per_predicate"].items():
            recall, k = key.split("@")
            each = result.recall(recalls[recall], int(k))(np.ones(150))
            assert np.nan_to_num(each) == pytest.approx(values, abs=1e-9), key
    else:
        assert summary["relations"] == expected["gt_total"]
        assert rows.tolist() == expected["per_image"]["gt"]
        for key, total in expected["hits"].items():
            assert hits(key).tolist() == expected["per_image"][key]
            assert hits(key).sum() == total
        ranking = protocol.match(task).ranking
        rules = {"predicates_per_pair": ranking.predicates_per_pair, "nms": ranking.nms}
        lengths = [len(rank_triplets(c, top_k=10_000, **rules).pairs) for c in candidates]
        assert lengths == expected["per_image"]["triplets_kept"]
