import json
import pickle

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.folders import ImageFolders


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def photos_of(folder, *file_names):
    """Each record's photo below `folder/photos`, or None. A worker's subset must agree."""
    lines = [json.dumps({"file_name": name, "objects": []}) for name in file_names]
    (folder / "a.jsonl").write_text("\n".join(lines))
    dataset = open_dataset(folder / "a.jsonl", folder / "photos")
    paths = [dataset.image_path(index) for index in range(len(dataset))]
    assert pickle.loads(pickle.dumps(dataset[:1])).image_path(0) == paths[0]
    return [str(path.relative_to(folder / "photos")) if path.exists() else None for path in paths]


def test_the_exact_name_wins_over_another_suffix(tmp_path):
    for name in "one/a.gif", "two/a.jpg", "one/b.gif", "two/sub/c.JPG":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    folders = ImageFolders((tmp_path / "one", tmp_path / "two"))
    found = [folders.find(name) for name in ("a.jpg", "b.jpg", "sub\\c.jpg", "d.jpg")]
    assert found == [tmp_path / n for n in ("two/a.jpg", "one/b.gif", "two/sub/c.JPG", "one/d.jpg")]


def test_moved_photos_are_found_by_the_end_of_their_path(tmp_path):
    expected = {
        "..\\..\\tool\\upload\\4\\a.jpg": "a.jpg",
        "/gone/cam1/b.jpg": "2024/cam1/b.jpg",
        "/gone/cam2/b.jpg": "2024/cam2/b.jpg",
        "c.jpg": "deep/er/C.PNG",
        "upload/1/0a1b2c3d-my_dog_2.jpg": "my dog (2).jpg",
    }
    touch(tmp_path / "photos", *expected.values())
    (tmp_path / "photos" / "loop").symlink_to(tmp_path / "photos")
    assert photos_of(tmp_path, *expected) == list(expected.values())


def test_no_record_is_given_a_photo_that_may_be_anothers(tmp_path):
    touch(tmp_path / "photos", "a.jpg", "x/b.jpg", "y/b.jpg", "val/c.jpg", "train/d.jpg", "e.jpg")
    uploads = "1/00000000-e.jpg", "1/ffffffff-e.jpg"
    names = "cam1/a.jpg", "cam2/a.jpg", "old/b.jpg", "train/c.jpg", *uploads
    assert photos_of(tmp_path, *names) == [None] * 6
