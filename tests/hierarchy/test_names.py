import pytest

from hier_sgg.errors import InputError
from hier_sgg.hierarchy import mirrored_predicates, read_predicate_list


def test_mirror_images():
    expected = {
        "on": "on",
        "left of": "Right_Of",
        "Right_Of": "left of",
        "to the left of": "Right_Of",
        "parked left of": "parked right of",
        "parked right of": "parked left of",
        "in left hand of": None,
        "right next to": "right next to",
        "upright on": "upright on",
    }
    names = list(expected)
    assert [names[k] if k >= 0 else None for k in mirrored_predicates(names)] == list(
        expected.values()
    )


def test_the_same_wording_is_preferred():
    names = ["left of", "to the left of", "right of", "to the right of"]
    assert mirrored_predicates(names).tolist() == [2, 3, 0, 1]


def test_a_list_as_people_type_it(tmp_path):
    path = tmp_path / "list.txt"
    path.write_bytes('\ufeffOn\r\n\r\n# mine\r\n Sit_On \r\n"next  to"\r\non\r\n'.encode())
    assert read_predicate_list(path) == ["on", "sit on", "next to"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"on\nin\t52\n", "line 2"), (b"\n \n", "no predicates"), ("on".encode("utf-16"), "UTF-8")],
)
def test_bad_lists(tmp_path, content, message):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"list.txt.*{message}"):
        read_predicate_list(tmp_path / "list.txt")
