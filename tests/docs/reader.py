"""What a reader of the manual is taken to have: photos, annotations, and small stand-in models."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import detectron2
import numpy as np
import torch
from detectron2.modeling import build_model
from PIL import Image
from tests.annotations.test_label_studio import CUP, TABLE, relation, task
from tests.conftest import ROOT
from tests.graphs.clips import box, paint, write_clip
from tests.helpers import HEAD, make_model
from tests.test_detectron2_users import NARROW

from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.config import load_config, merge_settings
from hier_sgg.data import LabelSpace
from hier_sgg.pretrained import NAMED_MODELS
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl
from hier_sgg.words import read_words

ZOO = Path(detectron2.__file__).parent / "model_zoo" / "configs"
WORDS = Vocabulary(("person", "horse", "cup", "table"), ("on", "riding", "next to"))
LABELS = LabelSpace(WORDS.objects, WORDS.predicates, ("on", "near"), (0, 0, 1), (9,) * 4, (9,) * 3)
SHORT = {
    "SOLVER": {"MAX_ITER": 2, "IMS_PER_BATCH": 1},
    "TEST": {"EVAL_PERIOD": 0, "NUM_PICTURES": 1, "SURE_SCORES": [0, 0]},
    "INPUT": {"MIN_SIZE_TRAIN": [64], "MIN_SIZE_TEST": 64},
    "MODEL": {"DEVICE": "cpu", "PRECISION": "float32"},
    "DATALOADER.NUM_WORKERS": 0,
}
SMALL_HEADS = {"MODEL.DETR": {"SIZE": 0, "GRID": 4, "DETECTIONS": 6}}


def shrink(cfg, tiny_hub):
    """The same config, for two steps of a narrow model that downloads nothing."""
    layers = [SHORT, SMALL_HEADS, tiny_hub]
    if not cfg.MODEL.DETR.NAME:
        layers.append({"MODEL.DETR.NAME": ""})
    if cfg.MODEL.BACKBONE.NAME == "build_resnet_fpn_backbone":
        layers += [NARROW, {f"{HEAD}.CHANNELS": 8}]
    if list(cfg.DATASETS.TRAIN) == ["shapes_train"]:  # Drawing its thousands of scenes is slow.
        layers.append({"DATASETS": {"TRAIN": "train.jsonl", "TEST": "test.jsonl"}})
    for layer in layers:
        merge_settings(cfg, layer, "the test")
    return cfg


def write_named_models(folder, tiny_hub):
    """Untrained, and each from its own config."""
    for name in NAMED_MODELS:
        cfg = shrink(load_config(f"{name}.yaml"), tiny_hub)
        save_model(folder / f"{name}.safetensors", make_model(cfg, LABELS), cfg)


def write_files(folder):
    """Those that the examples name."""
    (folder / "photos").mkdir()
    (folder / "images").mkdir()
    rng, graphs = np.random.default_rng(0), []
    boxes = [[10, 5, 60, 70], [20, 40, 120, 95], [130, 10, 160, 50], [110, 45, 195, 98]]
    for name in "abcdef":
        graph = SceneGraph.build(WORDS, f"{name}.jpg", boxes, range(4), [(0, 1, 1), (2, 3, 0)])
        graphs.append(replace(graph, width=200, height=100))
        pixels = rng.integers(256, size=(2, 4, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize(graphs[-1].size).save(folder / "images" / graph.file_name)
    for name in "a.jpg", "b.jpg":
        shutil.copy(folder / "images" / name, folder / "photos")
    for name in "test", "predictions":
        write_jsonl(folder / f"{name}.jsonl", graphs[:2], WORDS)
    write_jsonl(folder / "train.jsonl", graphs[2:], WORDS)
    write_jsonl(folder / "detections.jsonl", [x.select_relations(slice(0)) for x in graphs], WORDS)
    (folder / "predicates.txt").write_text("\n".join(read_words("vg150", "predicates")))

    tasks = [task(CUP, TABLE, relation(), image=f"/data/upload/1/{name}.jpg") for name in "cdef"]
    (folder / "export.json").write_text(json.dumps(tasks))
    Image.fromarray(paint()).resize((640, 480)).save(folder / "photo.jpg")
    Image.open(folder / "photo.jpg").save(folder / "camera.png")
    shutil.copy(folder / "photo.jpg", folder / "photos/000000000042.jpg")
    detection = {"image_id": 42, "bbox": [10, 20, 200, 300], "score": 0.9}
    results = [detection | {"category_id": number} for number in (1, 19)]
    (folder / "results.json").write_text(json.dumps(results))
    write_clip(folder / "clip.mp4", [paint(((200, 0, 0), box(x))) for x in (0, 9)], [0, 1])

    (folder / "configs").symlink_to(ROOT / "configs")
    (folder / "detectron2").mkdir()
    (folder / "detectron2/configs").symlink_to(ZOO)
    _write_mask_rcnn(folder / "model_final.pth")


def _write_mask_rcnn(path):
    cfg = load_config(ZOO / "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml")
    merge_settings(cfg, NARROW, "the test")
    torch.save({"model": build_model(cfg).state_dict()}, path)
