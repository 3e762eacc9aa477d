import numpy as np
import pytest
import torch
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data import transforms as T
from detectron2.structures import BoxMode, Instances
from PIL import Image
from tests.helpers import narrow_config
from tests.visualization.scenes import frame_number, write_video

from hier_sgg import configure_from_data
from hier_sgg.data import Relations, SceneGraphMapper, load_dataset
from hier_sgg.errors import InputError
from hier_sgg.evaluation import SceneGraphEvaluator
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl

NAMES = Vocabulary(("a", "b", "c"), ("on", "left of", "right of", "turning left"))
BOXES = [[0, 0, 20, 20], [40, 30, 60, 50], [70, 0, 100, 20]]
IMAGE = np.zeros((50, 100, 3), np.uint8)
IMAGE[:20, :20] = (255, 0, 0)


def prepare(augmentations, relations, is_train=True):
    mapper = SceneGraphMapper(is_train, vocabulary=NAMES, augmentations=augmentations)
    return mapper.prepare(IMAGE, SceneGraph.build(NAMES, "x", BOXES, [0, 1, 2], relations))


def triplets(inputs):
    labels, relations = inputs["instances"].gt_classes, inputs["relations"]
    rows = zip(labels[relations.pairs].tolist(), relations.values, strict=True)
    return [f"{NAMES.objects[s]} {NAMES.predicates[p]} {NAMES.objects[o]}" for (s, o), p in rows]


def test_a_crop_that_loses_the_middle_box_keeps_the_relation_from_first_to_last():
    inputs = prepare([T.CropTransform(10, 0, 80, 25)], [(0, 1, 0), (0, 2, 1), (1, 2, 0)])
    assert inputs["instances"].gt_boxes.tensor.tolist() == [[0, 0, 10, 20], [60, 0, 80, 20]]
    assert triplets(inputs) == ["a left of c"]


def test_a_flip_swaps_left_and_right():
    inputs = prepare([T.RandomFlip(1.0)], [(0, 2, 1), (2, 0, 2), (0, 1, 0)])
    assert inputs["instances"].gt_boxes.tensor[0].tolist() == [80, 0, 100, 20]
    assert inputs["image"][0, 5, 90] == 255
    assert triplets(inputs) == ["a right of c", "c left of a", "a on b"]


def test_no_flip_where_a_side_has_no_counterpart():
    inputs = prepare([T.RandomFlip(1.0), T.Resize((25, 50))], [(0, 2, 1), (0, 1, 3)])
    assert inputs["instances"].gt_boxes.tensor[0].tolist() == [0, 0, 10, 10]
    assert inputs["image"][0, 2, 2] == 255
    assert triplets(inputs) == ["a left of c", "a turning left b"]


def test_outside_training_every_box_stays_and_an_unknown_class_is_background():
    theirs = Vocabulary(("z", "c"), ())
    graph = SceneGraph.build(theirs, "x", [[200, 0, 300, 9], [0, 0, 9, 9]], [1, 0])
    inputs = SceneGraphMapper(False, vocabulary=NAMES, image_format="BGR").prepare(IMAGE, graph)
    assert inputs["instances"].gt_classes.tolist() == [2, 3]
    assert inputs["image"][:, 0, 0].tolist() == [0, 0, 255]


def test_dropping_objects_renumbers_relations():
    relations = Relations(torch.tensor([[0, 2], [1, 2], [2, 0]]), torch.tensor([5, 6, 7]))
    kept = relations.select_objects(torch.tensor([True, False, True]))
    assert (kept.pairs.tolist(), kept.values.tolist()) == ([[0, 1], [1, 0]], [5, 7])


@pytest.fixture
def register(tmp_path):
    """Registers one record in Detectron2's own way, with a crowd box in the middle."""
    Image.fromarray(IMAGE).save(tmp_path / "x.png")

    def register(label=2, relation=(0, 2, 1)):
        boxes = zip([[0, 0, 20, 20], [40, 30, 20, 20], [70, 0, 30, 20]], [0, 1, label], strict=True)
        record = {
            "file_name": str(tmp_path / "x.png"),
            "image_id": "an id of the user's",
            "annotations": [
                {"bbox": box, "bbox_mode": BoxMode.XYWH_ABS, "category_id": c, "iscrowd": c == 1}
                for box, c in boxes
            ],
            "relations": [relation, (0, 1, 0)],
        }
        DatasetCatalog.register("mine", lambda: [record])
        MetadataCatalog.get("mine").set(
            thing_classes=NAMES.objects, predicate_classes=NAMES.predicates
        )
        return record

    yield register
    DatasetCatalog.remove("mine")


def test_a_users_own_catalog_entry(register):
    record = register()
    assert triplets(SceneGraphMapper(vocabulary=NAMES)(record)) == ["a left of c"]
    assert load_dataset("mine")[0].boxes.tolist() == [BOXES[0], BOXES[2]]


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"label": 7}, "x.png: category_id 7"), ({"relation": (0, 3, 0)}, "x.png: relation end 3")],
)
def test_an_index_out_of_range_is_named(register, fault, message):
    register(**fault)
    with pytest.raises(InputError, match=message):
        load_dataset("mine")


def test_sets_with_other_class_orders_join_by_name(tmp_path):
    paths, other = [], Vocabulary(("c", "d"), ("right of", "on"))
    for name, vocabulary in [("one", NAMES), ("two", other)]:
        paths.append(str(tmp_path / name / "a.jsonl"))
        graph = SceneGraph.build(vocabulary, "x.png", BOXES[:2], [0, 1], [(0, 1, 0)])
        write_jsonl(paths[-1], [graph], vocabulary)
    Image.fromarray(IMAGE).save(tmp_path / "two" / "x.png")
    cfg = narrow_config({"DATASETS": {"TRAIN": paths, "TEST": []}, "INPUT.RANDOM_FLIP": "none"})
    configure_from_data(cfg)
    assert cfg.MODEL.DATA.OBJECTS == ["a", "b", "c", "d"]
    assert cfg.MODEL.DATA.PREDICATE_COUNTS == [1, 0, 1, 0]
    inputs = SceneGraphMapper(cfg, True)(DatasetCatalog.get(paths[1])[0])
    assert inputs["instances"].gt_classes.tolist() == [2, 3]
    assert inputs["relations"].values.tolist() == [2]


def test_without_val_a_slice_of_train_is_held_out(scenes):
    cfg = narrow_config({"DATASETS": {"TRAIN": scenes["train"], "TEST": []}})
    train, val = configure_from_data(cfg)
    names = [{graph.file_name for graph in split} for split in (train, val)]
    assert (len(names[0]), len(names[1]), len(names[0] | names[1])) == (92, 8, 100)
    assert sum(cfg.MODEL.DATA.PREDICATE_COUNTS) == sum(len(graph.pairs) for graph in train)


def test_a_users_own_image_ids_do_not_confuse_the_evaluator(register):
    inputs = SceneGraphMapper(False, vocabulary=NAMES)(register())
    given = inputs["instances"]
    found = Instances(
        (50, 100), pred_boxes=given.gt_boxes, pred_classes=given.gt_classes, scores=torch.ones(2)
    )
    relations = Relations(torch.tensor([[0, 1]]), torch.tensor([[0.0, 1, 0, 0]]))
    evaluator = SceneGraphEvaluator("mine", task="predcls")
    evaluator.process([inputs], [{"instances": found, "relations": relations}])
    assert evaluator.evaluate()["vg150"]["R@20"] == 100


def test_a_videos_frames_are_read_in_any_order(tmp_path, caplog):
    mapper = SceneGraphMapper(False, vocabulary=Vocabulary(("cat",), ("on",)))
    record = {"file_name": str(write_video(tmp_path / "clip.mp4")), "annotations": []}
    for frame in (20, 3, 14):
        image = mapper(record | {"frame": frame})["image"]
        assert frame_number(image.permute(1, 2, 0).numpy()) == frame
    assert mapper(record)["unreadable"]
    assert "clip.mp4: it is a video, and its record gives no `frame`" in caplog.text


def test_a_photo_halved_after_annotation_keeps_its_objects(tmp_path):
    Image.new("RGB", (100, 50)).save(tmp_path / "a.png")
    box = {"bbox": [120, 60, 160, 90], "bbox_mode": 0, "category_id": 0}
    record = {"file_name": str(tmp_path / "a.png"), "annotations": [box]}
    mapper = SceneGraphMapper(vocabulary=Vocabulary(("cup",), ("on",)))
    inputs = mapper(record | {"width": 200, "height": 100})
    assert inputs["instances"].gt_boxes.tensor.tolist() == [[60, 30, 80, 45]]
    assert (inputs["width"], inputs["height"]) == (200, 100)
    assert mapper(record) is None
