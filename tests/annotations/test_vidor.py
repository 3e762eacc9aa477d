import json

import pytest

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import InputError


def write(path, **changes):
    """Five frames at two a second. The dog is out of sight in frame 2, and frame 4 is empty."""

    def frame(*tracks):
        return [{"tid": t, "bbox": {"xmin": t, "ymin": 2, "xmax": 59, "ymax": 39}} for t in tracks]

    def relation(predicate, begin, end):
        ends = {"subject_tid": 0, "object_tid": 7}
        return ends | {"predicate": predicate, "begin_fid": begin, "end_fid": end}

    video = {
        "video_id": path.stem,
        "fps": 2,
        "width": 60,
        "height": 40,
        "subject/objects": [{"tid": 7, "category": "dog"}, {"tid": 0, "category": "adult"}],
        "trajectories": [frame(0, 7), frame(7, 0), frame(0), frame(0, 7), []],
        "relation_instances": [relation("watch", 0, 1), *[relation("next_to", 1, 5)] * 2],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(video | changes))
    return path


def test_each_annotated_frame_is_an_image(tmp_path):
    dataset = open_dataset(write(tmp_path / "v1.json"))
    assert [(x.file_name, x.frame, x.extras["time"], x.tracks) for x in dataset] == [
        ("v1.mp4", 0, 0, [0, 7]),
        ("v1.mp4", 1, 0.5, [7, 0]),
        ("v1.mp4", 2, 1, [0]),
        ("v1.mp4", 3, 1.5, [0, 7]),
    ]
    watch, next_to = ["adult 0 watch dog 7"], ["adult 0 next_to dog 7"]
    assert [graph.to_sentences() for graph in dataset] == [watch, next_to, [], next_to]
    assert dataset[0].boxes.tolist() == [[0, 2, 60, 40], [7, 2, 60, 40]]
    assert open_dataset(f"{tmp_path}/v1.json:sampled").frames().tolist() == [0, 2]


@pytest.mark.parametrize(
    ("annotations", "videos", "video_path"),
    [
        ("annotation/training/0001", "video/0001", "0001/{}.mp4"),
        ("mine", "mine", "0001/{}.mp4"),
        ("train", "videos", None),
    ],
)
def test_a_folder_is_one_set_and_finds_its_videos(tmp_path, annotations, videos, video_path):
    source, paths = tmp_path / annotations.removesuffix("/0001"), []
    (tmp_path / videos).mkdir(parents=True)
    for name in ("v1", "v2"):
        file = tmp_path / annotations / f"{name}.json"
        write(file, video_path=video_path and video_path.format(name))
        paths += [tmp_path / videos / f"{name}.mp4"] * 4
        paths[-1].touch()
        dataset = open_dataset(source)
        assert [dataset.image_path(index) for index in range(len(dataset))] == paths
    assert open_dataset(file).image_path(0) == paths[-1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fps": 0}, r"v1\.json: .*fps"),
        ({"subject/objects": []}, r"v1\.json, relation 1: tid 0 is not in"),
        ({"subject/objects": [], "relation_instances": []}, r"v1\.json, frame 0: tid 0 is not in"),
    ],
)
def test_a_fault_is_named(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        open_dataset(write(tmp_path / "v1.json", **changes))


def test_a_real_video_has_its_relations_for_as_long_as_it_says(real_data):
    path = real_data / "samples/vidor_2793806282.json"
    dataset, raw = open_dataset(path), json.loads(path.read_text())
    frames = sum(item["end_fid"] - item["begin_fid"] for item in raw["relation_instances"])
    assert (len(dataset), len(dataset.relations())) == (raw["frame_count"], frames)
