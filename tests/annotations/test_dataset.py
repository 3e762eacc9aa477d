import json
import pickle

import numpy as np
import pytest
from PIL import Image
from tests.annotations import miniatures as mini
from tests.annotations.miniatures import Scene, dump, make_scenes

from hier_sgg.annotations import Dataset, collect, open_dataset, opening
from hier_sgg.annotations.opening import open_leniently
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, Vocabulary


@pytest.fixture
def path(tmp_path):
    return mini.write_jsonl(tmp_path, [Scene(7, 50, 40, [], [], []), *make_scenes(9)])


@pytest.fixture
def reads(monkeypatch):
    """Grows by one whenever a file is read instead of mapped from the cache."""
    calls = []
    monkeypatch.setattr(opening, "collect", lambda *args: calls.append(1) or collect.collect(*args))
    return calls


def test_whole_set_arrays_equal_a_loop_over_the_graphs(path):
    whole = open_dataset(path)
    for dataset in whole, whole.subset([8, 0, 3, 3, 5])[1:], whole.subset(np.arange(10) > 6):
        graphs = list(dataset)
        triplets = [
            [*graph.labels[pair], predicate]
            for graph in graphs
            for pair, predicate in zip(graph.pairs, graph.predicates, strict=True)
        ]
        assert dataset.triplets().tolist() == triplets
        ends = np.concatenate([graph.boxes[graph.pairs] for graph in graphs])
        assert np.array_equal(dataset.triplet_boxes(), ends)
        assert dataset.counts().tolist() == [[len(g.labels), len(g.pairs)] for g in graphs]
        assert dataset.sizes().tolist() == [[g.width, g.height] for g in graphs]
    assert whole.subset([]).triplets().shape == (0, 3)


def test_it_is_a_sequence_whose_graphs_are_copies(path):
    dataset = open_dataset(path)
    part = dataset.subset([4, 2, 2])
    assert [part.index_of(name) for name in ("103.jpg", "101.jpg", "100.jpg")] == [0, 1, None]
    assert dataset[-1].file_name == "108.jpg"
    with pytest.raises(IndexError):
        part[3]
    dataset[1].boxes[:] = 0
    assert dataset[1].boxes.any()


def test_a_pickle_holds_no_annotations_and_notices_a_new_store(tmp_path):
    path = mini.write_jsonl(tmp_path, make_scenes(500))
    dataset = open_dataset(path)[2:4]
    content = pickle.dumps(dataset)
    assert len(content) < 2000
    assert np.array_equal(pickle.loads(content).triplets(), dataset.triplets())
    open_dataset(mini.write_jsonl(tmp_path, make_scenes(5, seed=1)))
    assert dataset[0].file_name == "102.jpg"
    with pytest.raises(InputError, match="changed while it was in use"):
        pickle.loads(content)


def test_the_cache_follows_the_file_and_its_companions(path, reads):
    before = set(path.parent.iterdir())
    assert len(open_dataset(path)) == len(open_dataset(path)) == 10
    assert len(reads) == 1
    assert set(path.parent.iterdir()) == before

    path.write_text(path.read_text().replace("7.jpg", "8.jpg"))
    assert open_dataset(path)[0].file_name == "8.jpg"
    path.with_name("vocabulary.json").unlink()
    assert open_dataset(path).vocabulary.objects[0] == "hat"
    dump(
        path.with_name("vocabulary.json"),
        {"objects": ["x", *mini.CLASSES], "predicates": mini.PREDICATES},
    )
    assert open_dataset(path).vocabulary.objects[0] == "x"


@pytest.mark.parametrize("kept", [0, 0.05, 0.9])
def test_a_damaged_cache_is_rebuilt(path, kept, reads):
    dataset = open_dataset(path)
    triplets, file = dataset.triplets(), dataset.store.path
    content = file.read_bytes()
    file.unlink()
    file.write_bytes(content[: int(kept * len(content))])
    assert np.array_equal(open_dataset(path).triplets(), triplets)
    assert len(reads) == 2


def test_without_a_usable_cache_folder_it_works_from_memory(path, monkeypatch, caplog):
    monkeypatch.setenv("HIER_SGG_CACHE", str(path))
    assert len(pickle.loads(pickle.dumps(open_dataset(path)))) == 10
    assert "Not caching" in caplog.text


def test_misplaced_boxes_cost_no_relation(tmp_path, caplog):
    boxes = [[-5, 2, 30, 99], [10, 10, 10, 20], [70, 5, 90, 15]]
    scene = Scene(1, 50, 40, boxes, [0, 1, 2], [(0, 1, 0), (2, 0, 1), (2, 0, 1), (1, 1, 2)])
    (graph,) = open_dataset(mini.write_jsonl(tmp_path, [scene]))
    assert graph.boxes.tolist() == [[0, 2, 30, 40], [10, 10, 11, 20], [49, 5, 50, 15]]
    assert graph.pairs.tolist() == [[0, 1], [2, 0], [2, 0], [1, 1]]
    assert "2 × empty box" in caplog.text
    assert "1 × box outside the image (clipped), first in line 1 (1.jpg): object 0" in caplog.text


def test_boxes_are_not_clipped_to_a_size_that_the_image_belies(tmp_path):
    path = mini.write_jsonl(tmp_path, [Scene(1, 40, 80, [[50, 5, 75, 30]], [0], [])])
    assert open_dataset(path)[0].boxes.tolist() == [[39, 5, 40, 30]]
    Image.new("RGB", (80, 40)).save(tmp_path / "1.jpg")
    (graph,) = open_dataset(path)
    assert (graph.width, graph.height, graph.boxes.tolist()) == (80, 40, [[50, 5, 75, 30]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"object": 1', '"object": 2', "relation 0 has object 2, which is out of range for 2"),
        ('"subject": 0', '"subject": -1', "relation 0 has subject -1"),
        ('"horse"', '"hose"', "object 1 has class 'hose'.*Did you mean 'horse'"),
        ('"on"', '"ON"', "relation 0 has predicate 'ON'"),
        ("[5, 5, 9, 9]", "[5, 5, 4, 4]", r"object 1 has box \[5, 5, 4, 4\], which ends before"),
        ("[5, 5, 9, 9]", "[5, 5, 1e99, 9]", "object 1 has box .*inf"),
    ],
)
def test_what_cannot_be_mended_is_refused_by_record(tmp_path, old, new, message):
    scene = Scene(1, 50, 40, [[0, 0, 9, 9], [5, 5, 9, 9]], [0, 1], [(0, 1, 0)])
    path = mini.write_jsonl(tmp_path, [scene])
    path.write_text("\n" + path.read_text().replace(old, new))
    for _ in "read", "mapped":
        with pytest.raises(InputError, match=rf"graphs\.jsonl, line 2 \(1\.jpg\): {message}"):
            open_dataset(path)


@pytest.mark.parametrize("seed", range(5))
def test_leaving_out_bad_records_keeps_relations_on_their_boxes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    path = mini.write_jsonl(tmp_path, make_scenes(30, seed))
    images, expected = [json.loads(line) for line in path.read_text().splitlines()], []
    for image in images:
        good = {}
        for index, item in enumerate(image["objects"]):
            if (fault := rng.integers(7)) == 0:
                item["label"] = "unicorn"
            elif fault == 1:
                item["box"] = [9, 9, 1, 1]
            else:
                good[index] = item["box"]
        for item in image["relations"]:
            item["score"] = int(rng.integers(9)) / 8
            item["object"] += 50 * int(rng.random() < 0.2)
        kept = [r for r in image["relations"] if r["subject"] in good and r["object"] in good]
        expected.append([([good[r["subject"]], good[r["object"]]], r["score"]) for r in kept])
    path.write_text("\n".join(map(json.dumps, images)))
    found = [
        list(zip(graph.boxes[graph.pairs].tolist(), graph.predicate_scores.tolist(), strict=True))
        for graph in open_leniently(path)
    ]
    assert found == expected


def test_an_image_over_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(collect, "MAX_OBJECTS", 1)
    with pytest.raises(InputError, match=r"line 2 \(100\.jpg\): \d objects are over the limit"):
        open_dataset(path)


def test_from_graphs_matches_labels_by_name(tmp_path):
    theirs, ours = Vocabulary(("b", "a"), ("q", "p")), Vocabulary(("a", "b", "c"), ("p", "q"))
    boxes = [[0, 0, 5, 5], [1, 1, 9, 9]]
    graphs = [
        SceneGraph.build(theirs, "x.jpg", boxes, [0, 1], [(0, 1, 0)]),
        SceneGraph.build(theirs, "/elsewhere/y.jpg"),
    ]
    dataset = pickle.loads(pickle.dumps(Dataset.from_graphs(graphs, ours, tmp_path)))
    assert dataset.triplets().tolist() == [[1, 0, 1]]
    assert [str(dataset.image_path(i)) for i in (0, 1)] == [f"{tmp_path}/x.jpg", "/elsewhere/y.jpg"]
    with pytest.raises(InputError, match=r"x\.jpg: object 1.s label 7 is out of range"):
        Dataset.from_graphs([SceneGraph.build(theirs, "x.jpg", boxes, [0, 7])], ours)
