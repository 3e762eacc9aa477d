import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gensim import downloader
from gensim.models import KeyedVectors

from hier_sgg.errors import InputError
from hier_sgg.hierarchy import build_hierarchy
from hier_sgg.hierarchy.word2vec import GOOGLE_NEWS, download_google_news, read_vectors

GLOVE = "on 1 0\nsit 0.9 0.1\npart 0 1\nbelong 0.1 0.9\nof 0 0\n"


def save_with_gensim(path, count, size, **options):
    model = KeyedVectors(size)
    vectors = np.random.default_rng(0).normal(size=(count, size)).astype(np.float32)
    model.add_vectors([f"wö{i}" for i in range(count)], vectors)
    model.save_word2vec_format(str(path), **options)
    return model


@pytest.mark.parametrize("name", ["vectors", "vectors.gz"])
@pytest.mark.parametrize("options", [{"binary": True}, {}, {"write_header": False}])
def test_reads_what_gensim_writes(tmp_path, name, options):
    model = save_with_gensim(tmp_path / name, 30, 5, **options)
    found = read_vectors(tmp_path / name, {"wö0", "wö17", "wö29", "absent"})
    assert sorted(found) == ["wö0", "wö17", "wö29"]
    for word, vector in found.items():
        np.testing.assert_array_equal(vector, model[word])


def test_a_large_file_is_streamed(tmp_path):
    model = save_with_gensim(tmp_path / "v.bin", 20_000, 300, binary=True)
    tracemalloc.start()
    found = read_vectors(tmp_path / "v.bin", {"wö19999"})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(found["wö19999"], model["wö19999"])
    assert peak < model.vectors.nbytes / 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1"),
        (b"on\nunder\n", "line 1"),
        (b"a 1 2\non 1\n", "line 2 has 1 numbers"),
        (b"on nan 1\n", "not finite"),
        (b"2 3\nin " + bytes(12) + b"on " + bytes(5), "cut short at word 2"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "v.bin").write_bytes(content)
    with pytest.raises(InputError, match=f"v.bin.*{message}"):
        read_vectors(tmp_path / "v.bin", {"on"})


def test_a_predicate_without_a_vector_is_placed_by_meaning_and_reported(tmp_path, caplog):
    (tmp_path / "glove.txt").write_text(GLOVE)
    names = ["on", "sit on", "atop", "part of", "belong to", "of"]
    hierarchy = build_hierarchy(names, 2, "word2vec", vectors=tmp_path / "glove.txt")
    assert hierarchy.groups == {"on": names[:3], "of": names[3:]}
    assert "placed by keyword: atop, of" in caplog.text
    assert len(build_hierarchy(names, 6, "word2vec", vectors=tmp_path / "glove.txt").parents) == 6
    with pytest.raises(InputError, match="none of"):
        build_hierarchy(["under"], 1, "word2vec", vectors=tmp_path / "glove.txt")


def test_google_news_comes_through_gensims_downloader(tmp_path, monkeypatch, capsys):
    def load(name, return_path):
        assert (name, return_path) == (GOOGLE_NEWS, True)
        print("progress")
        return str(tmp_path / "glove.txt")

    def offline(name, return_path):
        raise ValueError("no network")

    (tmp_path / "glove.txt").write_text(GLOVE)
    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path))
    monkeypatch.setattr(downloader, "load", load)
    assert len(build_hierarchy(["on", "part of"], 2, "word2vec").parents) == 2
    assert capsys.readouterr().out == ""
    monkeypatch.setattr(downloader, "load", offline)
    with pytest.raises(InputError, match=r"no network.*--vectors"):
        build_hierarchy(["on"], 1, "word2vec")


def test_ranks_that_ask_at_once_share_one_download(tmp_path, monkeypatch):
    path = tmp_path / "new" / GOOGLE_NEWS / f"{GOOGLE_NEWS}.gz"

    def load(name, return_path):
        time.sleep(0.1)
        path.parent.mkdir(parents=True)  # As gensim's move does, this fails the second time.
        path.touch()
        return str(path)

    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path / "new"))
    monkeypatch.setattr(downloader, "load", load)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: download_google_news(), range(3))) == [path] * 3
