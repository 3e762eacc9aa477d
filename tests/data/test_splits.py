import copy
import shutil
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from detectron2.data import DatasetCatalog, MetadataCatalog, build_detection_train_loader
from tests.helpers import narrow_config

from hier_sgg import configure_from_data
from hier_sgg.annotations import open_dataset
from hier_sgg.data import build_train_loader, hold_out, load_dataset, load_splits
from hier_sgg.data.splits import count_trained_on, with_given_names
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, Vocabulary, encode_mask, write_jsonl

HELD_OUT = [3, 29, 41, 51, 52, 59, 61, 88]  # Of 100 images, as in the first release.


def config(**sets):
    return narrow_config({"DATASETS": {"TEST": (), **sets}, "SOLVER.IMS_PER_BATCH": 2})


def numbers(records):
    return [int(Path(record["file_name"]).stem[-4:]) for record in records]


def under_other_names(source, folder):
    """A copy of a set, whose photos have a prefix."""
    dataset = open_dataset(source)
    folder.mkdir()
    graphs = [replace(x, file_name=f"copy{Path(x.file_name).name}") for x in dataset]
    for index, graph in enumerate(graphs):
        shutil.copy(dataset.image_path(index), folder / graph.file_name)
    write_jsonl(folder / "copy.jsonl", graphs, dataset.vocabulary)
    return str(folder / "copy.jsonl")


@pytest.mark.parametrize("times", [1, 2])
def test_a_set_that_is_listed_twice_is_drawn_twice_and_holds_out_the_same(scenes, times):
    cfg = config(TRAIN=[scenes["train"]] * times)
    train, val = configure_from_data(cfg)
    assert [int(Path(graph.file_name).stem) for graph in val] == HELD_OUT
    wanted = {number: times for number in range(100) if number not in HELD_OUT}
    ours, stock = (
        build_train_loader(cfg, dict),
        build_detection_train_loader(cfg, mapper=dict, aspect_ratio_grouping=False),
    )
    for loader in (ours, stock):
        epoch = [record for batch in islice(loader, len(train) // 2) for record in batch]
        assert Counter(numbers(epoch)) == wanted


def test_held_out_photos_stay_out_under_other_names_and_of_the_layouts(scenes, tmp_path):
    again = under_other_names(scenes["train"], tmp_path / "again")
    cfg = config(TRAIN=[scenes["train"], again], LAYOUTS=scenes["train"])
    given = cfg.clone()
    held_out = {int(Path(graph.file_name).stem[-4:]) for graph in hold_out(cfg).val}
    assert len(held_out) > 8
    for name in (*cfg.DATASETS.TRAIN, *cfg.DATASETS.LAYOUTS):
        assert set(numbers(DatasetCatalog.get(name))) == set(range(100)) - held_out
    assert with_given_names(cfg) == given
    once = cfg.clone()
    hold_out(cfg)
    assert cfg == once


def test_val_is_taken_out_of_train_and_cannot_be_all_of_it(scenes, tmp_path):
    dataset = open_dataset(scenes["train"])
    graphs = [replace(dataset[i], file_name=str(dataset.image_path(i))) for i in range(5)]
    write_jsonl(tmp_path / "val.jsonl", graphs, dataset.vocabulary)
    train, val = load_splits(config(TRAIN=scenes["train"], VAL=str(tmp_path / "val.jsonl")))
    assert (len(train), len(val), train.file_name(0)) == (95, 5, dataset.file_name(5))
    for same in (scenes["test"], under_other_names(scenes["test"], tmp_path / "again")):
        with pytest.raises(InputError, match=r"every image of DATASETS\.TRAIN .* validation image"):
            load_splits(config(TRAIN=scenes["test"], VAL=same))


def test_test_images_are_counted_wherever_they_are_trained_on(scenes, tmp_path):
    test, again = open_dataset(scenes["test"]), under_other_names(scenes["test"], tmp_path / "b")
    assert count_trained_on(config(TRAIN=scenes["train"]), test) == 0
    assert count_trained_on(config(TRAIN=[scenes["train"], again], VAL_FRACTION=0), test) == 8
    assert count_trained_on(config(TRAIN=scenes["train"], LAYOUTS=again), test) == 8


def test_joined_sets_keep_their_own_vocabularies_and_columns(tmp_path):
    first, second = Vocabulary(("cup", "desk"), ("on",)), Vocabulary(("desk", "cat"), ("under",))
    mask, boxes = encode_mask(np.eye(20, dtype=bool)), [[0, 0, 9, 9], [5, 5, 20, 20]]
    graph = SceneGraph.build(
        first,
        "a.png",
        boxes,
        [0, 1],
        [(0, 1, 0)],
        width=20,
        height=20,
        object_columns={"mask": [mask, None], "track": [7, 8]},
    )
    write_jsonl(tmp_path / "a.jsonl", [graph], first)
    objects = [{"bbox": boxes[i], "bbox_mode": 0, "category_id": i, "weight": 3} for i in (1, 0)]
    own = {"file_name": "b.png", "annotations": objects, "relations": [[0, 1, 0]], "depth": "b.npy"}
    DatasetCatalog["with_depth"] = lambda: [own]
    MetadataCatalog.get("with_depth").set(
        thing_classes=second.objects, predicate_classes=second.predicates
    )

    cfg = config(TRAIN=[str(tmp_path / "a.jsonl"), "with_depth"])
    train = hold_out(cfg).train
    assert train[0].object_columns["track"].tolist() == [7, 8]
    (ours,), (users,) = map(DatasetCatalog.get, cfg.DATASETS.TRAIN)
    assert (ours["vocabulary"], users["vocabulary"]) == (first, second)
    assert copy.deepcopy(ours)["vocabulary"] is ours["vocabulary"]
    assert [item.get("segmentation") for item in ours["annotations"]] == [mask, None]
    assert (users["depth"], users["annotations"][0]["weight"]) == ("b.npy", 3)
    names = MetadataCatalog.get(cfg.DATASETS.TRAIN[1])
    assert [names.thing_classes[x["category_id"]] for x in users["annotations"]] == ["cat", "desk"]
    assert names.predicate_classes[users["relations"][0][2]] == "under"
    assert load_dataset(cfg.DATASETS.TRAIN[1])[0].label_names == ["cat", "desk"]
