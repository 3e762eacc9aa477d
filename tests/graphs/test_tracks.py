import numpy as np
import pytest
from PIL import Image
from scipy import stats
from tests.graphs.clips import BLUE, RED, box, objects, paint

from hier_sgg.graphs.track_motion import Motion
from hier_sgg.graphs.track_pixels import camera_shift, thumbnail
from hier_sgg.graphs.tracks import Tracker


def follow(frames, **options):
    """From (time, objects[, pixels]), each object's track, numbered as they first come."""
    tracker, numbers = Tracker(), {}
    tracks = [tracker.update(graph, time, *rest, **options) for time, graph, *rest in frames]
    return [[numbers.setdefault(track, len(numbers)) for track in own] for own in tracks]


def landscape(seed=0):
    blotches = np.random.default_rng(seed).integers(256, size=(30, 100, 3), dtype=np.uint8)
    return np.array(Image.fromarray(blotches).resize((800, 240)))


def test_the_filter_is_kalmans_with_any_step_of_time():
    motion, unit = Motion.start(np.array([box(0)])), (40 * 80) ** 0.5
    state, variance = np.array([20.0, 0]), np.diag([unit / 10, unit * 300 / 160]) ** 2
    for seconds, x in (0.04, 3), (1.0, 70), (0.3, 95):
        step = np.array([[1, seconds], [0, 1]])
        pushed = np.array([[seconds**2 / 3, seconds / 2], [seconds / 2, 1]]) * (30 / 160) ** 2
        noise = 30 * seconds * unit**2 * (pushed + np.diag([1 / 400, 0]))
        state, variance = step @ state, step @ variance @ step.T + noise
        error, spread = x + 20 - state[0], variance[0, 0] + (unit / 20) ** 2
        motion.advance(seconds, np.zeros(2))
        here, expected = (motion.log_odds(np.array([box(at)]), 1) for at in (x, state[0] - 20))
        density = stats.t(4, scale=spread**0.5).logpdf
        assert (here - expected).item() == pytest.approx(density(error) - density(0))
        gain = variance[:, 0] / spread
        state, variance = state + gain * error, variance - np.outer(gain, variance[0])
        motion.correct(np.array([0]), np.array([box(x)]))
        np.testing.assert_allclose([motion.place[0, 0], motion.speed[0, 0]], state)


def test_people_who_pass_each_other_keep_their_tracks_by_their_speed():
    frames = [
        (n / 25, objects(("person", box(4 * n)), ("person", box(200 - 4 * n, 82))))
        for n in range(50)
        if not 22 < n < 28
    ]
    assert follow(frames) == [[0, 1]] * 45


def test_at_a_frame_a_second_colours_tell_who_is_who():
    pair = objects(("person", box(100)), ("person", box(170)))
    after = objects(("person", box(110)), ("person", box(160)))
    pixels = paint((RED, box(100)), (BLUE, box(170))), paint((BLUE, box(110)), (RED, box(160)))
    assert follow([(0, pair, pixels[0]), (1, after, pixels[1])]) == [[0, 1], [1, 0]]
    assert follow([(0, pair), (1, after)]) == [[0, 1], [0, 1]]


def test_a_stranger_gets_a_new_track_but_a_change_of_light_does_not():
    def frame(time, color, x):
        return (
            time,
            objects(("person", box(x))),
            paint((color, box(x)), background=landscape()[:, :320]),
        )

    assert follow([frame(0, RED, 100), frame(1, BLUE, 130)]) == [[0], [1]]
    assert follow([frame(0, RED, 100), frame(1, BLUE, 101)]) == [[0], [0]]


def test_like_objects_in_a_row_keep_their_tracks_when_the_camera_turns_by_their_spacing():
    scenery = paint(*[(RED, box(x)) for x in range(0, 400, 100)], background=landscape())
    row = objects(*[("person", box(x)) for x in (0, 100, 200)])
    frames = [(0, row, scenery[:, :320]), (1, row, scenery[:, 100:420])]
    assert follow(frames) == [[0, 1, 2], [1, 2, 3]]
    assert follow([frame[:2] for frame in frames]) == [[0, 1, 2]] * 2


def test_one_large_object_that_moves_is_not_the_camera():
    still, frames = landscape()[:, :320] // 4, []
    for x in (80, 110):
        frames.append(still.copy())
        frames[-1][50:190, x : x + 130] = landscape(1)[:140, :130]
    assert camera_shift(*map(thumbnail, frames)).tolist() == [0, 0]
    turned = thumbnail(landscape()[:, :320]), thumbnail(landscape()[:, 40:360])
    assert camera_shift(*turned).tolist() == [-40 / 320, 0]


@pytest.mark.parametrize(
    ("step", "missed", "is_same"), [(0.04, 40, True), (1, 2, True), (10, 1, True), (1, 4, False)]
)
def test_a_track_outlasts_a_short_absence(step, missed, is_same):
    seen = objects(("horse", box(50)))
    frames = [seen, seen, *[objects()] * missed, seen]
    tracks = follow([(n * step, graph, paint()) for n, graph in enumerate(frames)])
    assert (tracks[-1] == [0]) == is_same


def test_a_passing_name_keeps_the_track_and_a_lasting_one_starts_another():
    names = ["shirt", "jacket", "shirt", *["jacket"] * 5]
    frames = [(n, objects((name, box(50)))) for n, name in enumerate(names)]
    assert np.ravel(follow(frames, renames=True)).tolist() == [0] * 6 + [1] * 2
    assert np.ravel(follow(frames)).tolist() == [0, 1, 0] + [1] * 5


def test_boxes_that_are_empty_or_outside_the_frame_are_tracked_too():
    graph = objects(("", [5, 5, 5, 5], 0), ("horse", [-90, -90, -10, -10]), ("horse", box(400)))
    assert follow([(time, graph, paint()) for time in (0, 0, 1)]) == [[0, 1, 2]] * 3
