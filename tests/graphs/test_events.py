import json

import pytest
from tests.visualization.scenes import scene

from hier_sgg.graphs import EventFinder, find_events


def frame(time, score=0.5, file_name="a.mp4"):
    return scene(
        [("person", [0, 0, 9, 9]), ("horse", [0, 5, 9, 19])],
        [(0, "riding", 1, score)] if score else [],
        file_name,
        extras={"time": time},
        object_columns={"track": [4, 7], "name": ["person 1", "horse"]},
    )


def test_an_event_has_its_line_and_its_sentence():
    (event,) = find_events(
        [frame(2, 0), frame(3.5, 0.25), frame(4.75, 0.75), frame(9.9), frame(11, 0)]
    )
    assert json.loads(event.to_json()) == {
        "file_name": "a.mp4",
        "subject": {"track": 4, "label": "person"},
        "predicate": "riding",
        "object": {"track": 7, "label": "horse"},
        "start": 3.5,
        "end": 9.9,
        "score": 0.5,
    }
    assert str(event) == "0:03–0:09  person 1 riding horse"
    assert str(*find_events([frame(59.9999), frame(3723)])).startswith("1:00–1:02:03  ")


@pytest.mark.parametrize(
    ("shown", "step", "stretches"),
    [
        ("##.##", 1, [(0, 4)]),
        ("##..#", 1, [(0, 1), (4, 4)]),
        ("#.....#", 0.25, [(0, 1.5)]),
        ("#.......#", 0.25, [(0, 0), (2, 2)]),
        ("###", 60, [(0, 120)]),
    ],
)
def test_only_a_short_gap_is_bridged(shown, step, stretches):
    events = find_events(frame(n * step, float(sign == "#")) for n, sign in enumerate(shown))
    assert [(event.start, event.end) for event in events] == stretches


def test_another_video_or_a_photo_ends_all_events():
    finder, graphs = EventFinder(), [frame(0), frame(1, file_name="b.mp4"), scene([])]
    ended = [[event.file_name for event in finder.add(graph)] for graph in graphs]
    assert ended == [[], ["a.mp4"], ["b.mp4"]]
    assert finder.finish() == []
