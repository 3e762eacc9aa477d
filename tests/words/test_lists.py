import json

import numpy as np
import pytest

from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.words import MAX_WORDS, read_aliases, read_words

WORDS = ("Hard Hat", "worker's_glove", "Tür", "tv/monitor")


@pytest.mark.parametrize(
    "words",
    [",".join(WORDS), " , ".join(WORDS) + ",", "\n".join(WORDS), list(WORDS), np.array(WORDS)],
)
def test_typed_words_are_kept_letter_for_letter(words):
    assert read_words(words, "objects") == WORDS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("words", "\n".join(WORDS)),
        ("words.txt", "\ufeff# mine\r\n\r\n" + " \r\n".join(WORDS)),
        ("words.txt", ", ".join(WORDS)),
        ("words.csv", "".join(f'"{word}";;\n' for word in WORDS)),
        ("words.json", json.dumps(WORDS)),
        ("vocabulary.json", json.dumps({"objects": WORDS, "predicates": ["on"]})),
    ],
)
def test_saved_words_are_kept_letter_for_letter(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_words(tmp_path / name, "objects") == WORDS
    assert read_words(str(tmp_path / name), "objects") == WORDS


def test_quotes_hold_a_name_with_a_comma_together():
    assert read_words('"nuts, salted", 6" nail', "objects") == ("nuts, salted", '6" nail')


def test_one_word_is_a_list_even_beside_a_folder_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "riding").mkdir()
    assert read_words("riding", "predicates") == ("riding",)


@pytest.mark.parametrize(("name", "classes"), [("vrd", 100), ("vg150", 150), ("psg", 133)])
def test_named_lists(name, classes):
    assert len(read_words(name, "objects")) == classes
    assert set(read_words(name.upper(), "predicates")) == set(Hierarchy.load(name).predicates)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("word.txt", "word.txt is not a file of objects. Did you mean 'words.txt'"),
        ("lists/mine", "lists/mine is not a file"),
        ("words.txt", "line 2: expected one name a line, but 'cat' is followed by '7'"),
        ("", "has no words"),
        ([], "has no words"),
        ("dog,cat,dog", "'dog' twice"),
        ("hard hat,Hard_Hat", "'hard hat' twice, the second time as 'Hard_Hat'"),
        (["dog", " "], "not a word"),
        (["dog", 3], "not a word"),
        ("x" * 300, "over 200 characters"),
        (map(str, range(MAX_WORDS + 1)), "the limit is 50,000"),
    ],
)
def test_refusals(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("dog\ncat\t7\n")
    with pytest.raises(InputError, match=message):
        read_words(words, "objects")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "couch,sofa\nalone\nman,guy,dude\n"),
        ("a.csv", '\ufeff"couch"; "sofa";\r\n\r\nman;guy;dude'),
        ("a.csv", 'Name,Alias,Alias 2,Remarks\ncouch,sofa,,"soft, wide"\nman,guy,dude,informal'),
        ("a.csv", "Our words\n\nID;Notes;Class;Synonyms\n1;;couch;sofa\n2;slang;man;guy, dude\n"),
        ("a.txt", "name,aliases\ncouch,sofa\n# a,b\nman,guy,dude"),
        ("a.json", '{"couch": "sofa", "man": ["guy", "dude"]}'),
        ("a.json", '[["couch", "sofa"], ["man", "guy", "dude"]]'),
    ],
)
def test_alias_files(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_aliases(tmp_path / name) == [["couch", "sofa"], ["man", "guy", "dude"]]


def test_a_name_that_a_json_file_has_twice_keeps_both_aliases(tmp_path):
    (tmp_path / "a.json").write_text('{"person": "man", "person": ["worker"]}')
    assert read_aliases(tmp_path / "a.json") == [["person", "man"], ["person", "worker"]]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"couch -> sofa\n", "has no aliases"),
        ("a.txt", "couch,sofa".encode("utf-16-le"), "not UTF-8"),
        ("a.json", b'{"couch": 3}', r"a\.json is not \{"),
    ],
)
def test_bad_alias_files(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_aliases(tmp_path / name)
