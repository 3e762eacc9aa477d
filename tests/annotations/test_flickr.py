import re

import pytest

from hier_sgg import InputError
from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.readers.flickr.captions import parse_caption
from hier_sgg.annotations.readers.flickr.names import noun_of
from hier_sgg.annotations.readers.flickr.pairing import pair_boxes

KINDS = {"p": "people", "a": "animals", "c": "clothing", "b": "bodyparts", "s": "scene"}


def marked(caption):
    """The data set's notation for "[1p a girl]": entity 1, of the kind that starts with p."""
    return re.sub(r"\[(\d)(\w?)", lambda m: f"[/EN#{m[1]}/{KINDS.get(m[2], 'other')}", caption)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        (
            "[1p A girl] in [2c a pink dress] is climbing [3 the stairs] .",
            "girl wearing dress, girl climbing stairs",
        ),
        (
            "[1p A man] with [2b a beard] holds [3 a cup] in [4b his hand] .",
            "man has beard, man holding cup, cup in hand",
        ),
        (
            "[1p A man] in [2c a hat] and [3p a woman] in [4c a coat] and [5c scarf] "
            "sit on [6 a log] .",
            "man wearing hat, woman wearing coat, woman wearing scarf, "
            "man sitting on log, woman sitting on log",
        ),
        (
            "[1p A man] plays [2 a drum] and [3p a woman] plays [4 a flute] .",
            "man playing drum, woman playing flute",
        ),
        (
            "[1p A boy] is sitting down quietly in [2 a cart] pulled by [3a two horses] .",
            "boy sitting in cart, cart pulled by horse",
        ),
        (
            "[1p A man] watches [2p a woman] carrying [3p a baby] [0 who] is holding [4 a toy] .",
            "man watching woman, woman carrying baby, baby holding toy",
        ),
        (
            "[1p A man] holding [2p a baby] stands in front of [3s a shop] .",
            "man holding baby, man standing in front of shop",
        ),
        (
            "[1p A boy] rides [2 a bike] down [3s the street] .",
            "boy riding bike, boy riding down street",
        ),
        ("[1p A man] cooks [2 meat] on [3 a grill] .", "man cooking meat, meat on grill"),
        ("[1p A man] sits at [2 a table] with [3 flowers] .", "man sitting at table"),
        ("In [1s a park] , [2a a dog] lies on [3s the grass] .", "dog lying on grass"),
        ("[1c A tan] and [2a white dog] runs through [3s snow] .", "dog running through snow"),
        (
            "[1a A dog] has [2 a ball] in [3b its mouth] on [4s a beach] .",
            "dog has ball, ball in mouth, dog on beach",
        ),
        (
            "[1p A boy] looks over [2 a rail] at [3 boats] .",
            "boy looking over rail, boy looking at boat",
        ),
        ("[1a A dog] jumps to catch [2 a ball] .", ""),
        ("[1p A boy] is hit by [2 a ball] .", ""),
        ("[1p A man] is not wearing [2c a shirt] .", ""),
        ("[1p A man] with [2c no shirt] takes [3 a picture] .", ""),
        ("[1p\xa0A boy]\xa0holds [2 a cup]", "boy holding cup"),
        ("Nothing is marked .", ""),
    ],
)
def test_what_a_caption_says(caption, expected):
    _, statements = parse_caption(marked(caption))
    assert ", ".join(f"{s.noun.name} {p} {o.noun.name}" for s, p, o in statements) == expected


@pytest.mark.parametrize(
    ("phrase", "name"),
    [
        ("two yellow hard hats", "hard hat"),
        ("a hard chair", "chair"),
        ("a tennis racquet", "tennis racket"),
        ("a large group of young women", "woman"),
        ("a cup of coffee", "cup"),
        ("the side of the road", "road"),
        ("three puppies", "puppy"),
        ("benches", "bench"),
        ("blue jeans", "jeans"),
        ("a bus", "bus"),
        ("its mouth open", "mouth"),
        ("another", ""),
    ],
)
def test_a_phrase_is_named_by_its_singular_noun(phrase, name):
    assert noun_of(phrase).name == name


def test_several_boxes_are_paired_without_crossing():
    men = [(0, 0, 50, 100), (40, 0, 100, 100)]
    cups, bench, hat = [(70, 40, 80, 50), (35, 40, 45, 50)], (0, 60, 100, 90), (42, 0, 60, 10)
    boxes = [*men, *cups, bench, hat, (200, 0, 210, 10)]
    assert pair_boxes(boxes, [0, 1], "holding", [2, 3]) == [(0, 3), (1, 2)]
    assert pair_boxes(boxes, [0, 1], "sitting on", [4]) == [(0, 4), (1, 4)]
    assert pair_boxes(boxes, [0, 1], "wearing", [5]) == [(1, 5)]
    assert pair_boxes(boxes, [0], "holding", [6]) == []
    assert pair_boxes(boxes, [0], "looking at", [6]) == [(0, 6)]
    assert pair_boxes(boxes, [0], "looking at", [3, 6]) == [(0, 3)]
    assert pair_boxes(boxes, [4], "between", [0, 1]) == []
    assert pair_boxes(boxes, [0], "next to", [0, 1]) == []


def boxed(entities, *corners):
    names = "".join(f"<name>{entity}</name>" for entity in entities)
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
    return f"<object>{names}<bndbox>{box}</bndbox></object>"


@pytest.fixture
def flickr(tmp_path):
    files = {
        "train.txt": "7\n",
        "flickr30k-images/7.jpg": "",
        "Annotations/7.xml": "<annotation><size><width>100</width><height>80</height></size>"
        + boxed("13", 1, 1, 40, 80)
        + "<object><name>5</name><nobndbox>0</nobndbox><scene>1</scene></object>"
        + boxed("3", 61, 1, 100, 80)
        + boxed("2", 31, 61, 50, 80)
        + "</annotation>",
        "Sentences/7.txt": marked(
            "[1p A child] kicks [2 a soccer ball] in [5s a park] .\n"
            "[1p A girl] is kicking [2 a soccer ball] .\n"
            "[1p A small girl] plays with [2 a toy] .\n"
            "[3p Two people] stand .\n[3p People] stand .\n[3p A crowd] stands .\n"
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("name", ["train.txt", "."])
def test_a_list_or_the_folder_gives_scene_graphs(flickr, name):
    dataset = open_dataset(flickr / name)
    (graph,) = dataset
    assert graph.size == (100, 80)
    assert graph.boxes.tolist() == [[0, 0, 40, 80], [60, 0, 100, 80], [30, 60, 50, 80]]
    assert graph.label_names == ["girl", "person", "soccer ball"]
    assert graph.pairs.tolist() == [[0, 2], [0, 2]]
    assert graph.predicate_names == ["kicking", "playing with"]
    assert dataset.image_path(0) == flickr / "flickr30k-images/7.jpg"


def test_a_list_may_be_saved_on_windows_and_name_the_photos(flickr):
    (flickr / "train.txt").write_bytes(b"\xef\xbb\xbf\r\n7.JPG \r\n\r\n")
    assert [graph.file_name for graph in open_dataset(flickr / "train.txt")] == ["7.jpg"]


def test_a_changed_caption_is_read_again(flickr):
    open_dataset(flickr / "train.txt")
    (flickr / "Sentences/7.txt").write_text(marked("[1p A boy] chases [2 a ball] ."))
    assert open_dataset(flickr / "train.txt")[0].predicate_names == ["chasing"]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("train.txt", "7", "7\n8", r"train.txt, line 2: .*Annotations/8.xml"),
        ("train.txt", "7", "", r"train.txt is empty"),
        ("Annotations/7.xml", "</annotation>", "", r"7.xml: no element found"),
        ("Annotations/7.xml", ">31<", ">left<", r"7.xml: .*<xmin>, found left"),
        ("Sentences/7.txt", "a toy]", "a toy", r"7.txt, line 3: "),
    ],
)
def test_bad_files_are_refused_with_the_cause(flickr, name, old, new, message):
    (flickr / name).write_text((flickr / name).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        open_dataset(flickr / "train.txt")
