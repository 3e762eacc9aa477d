from importlib import import_module

import pytest
from tests.conftest import ROOT
from tests.graphs.clips import box, objects
from tests.visualization.scenes import scene


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return import_module("benchmark_tracks")


def test_idf1_counts_only_the_longer_part_of_a_broken_track(tool):
    def frames(tracks, *more):
        return [
            objects(("person", box(0)), *more, frame=n, object_columns={"track": [t, 9][:size]})
            for n, t in enumerate(tracks)
            for size in [1 + len(more)]
        ]

    truth = frames([1, 1, 1, 1])
    assert tool.idf1(truth, frames([5, 5, 5, 6], ("horse", box(99)))) == 75
    assert tool.idf1(truth, frames([5, 5, 5, 5], ("person", box(99)))) == pytest.approx(200 / 3)


@pytest.mark.parametrize(("tracks", "single"), [([1] * 8, 1), ([1] * 4 + [3] * 4, 0)])
def test_a_relation_that_changes_its_track_is_not_one_event(tool, tracks, single):
    graphs = [
        scene(
            [("cat", box(200 - 8 * n)), ("sofa", box(200 - 8 * n, 120))],
            [(0, "on", 1)],
            width=320,
            frame=n,
            extras={"time": n},
            object_columns={"track": [track, 2]},
        )
        for n, track in enumerate(tracks)
    ]
    counts = {"relations": 1, "first": 1, "single": single, "whole": single}
    assert tool.count_events(graphs) == counts
