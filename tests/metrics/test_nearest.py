import numpy as np
import pytest

from hier_sgg.metrics import nearest
from hier_sgg.structures import box_iou


@pytest.mark.parametrize("small_table", [0, 10**9], ids=["tree", "table"])
@pytest.mark.parametrize("classes", [1, 6])
@pytest.mark.parametrize("spread", [20, 600])
def test_best_matches_are_those_of_the_whole_table(monkeypatch, small_table, classes, spread):
    """Boxes of very different sizes, of which some are empty, equal or far from all others."""
    monkeypatch.setattr(nearest, "_SMALL_TABLE", small_table)
    rng = np.random.default_rng(0)
    corners = rng.integers(spread, size=(500, 2))
    boxes = np.hstack([corners, corners + (3 * rng.pareto(1, (500, 2))).astype(int)]).astype("f4")
    boxes[250:280] = boxes[300:330] = boxes[:30]
    boxes, others = np.split(boxes, [200])
    groups = rng.integers(classes, size=200) - 1, rng.integers(classes, size=300) - 1
    table = box_iou(boxes[:, None], others[None]) * (groups[0][:, None] == groups[1])
    matches, overlaps = nearest.best_matches(boxes, others, groups)
    assert overlaps.tolist() == table.max(axis=1).tolist()
    assert matches.tolist() == np.where(table.any(axis=1), table.argmax(axis=1), -1).tolist()
    assert nearest.best_matches(boxes, others[:0])[0].tolist() == [-1] * 200
