"""Zoo configs, trained R-CNNs, DefaultPredictor, and stages from the user's own file."""

import copy
import json
import pickle
import re
from itertools import chain
from pathlib import Path

import detectron2
import numpy as np
import pytest
import torch
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from PIL import Image
from tests.conftest import ROOT
from tests.helpers import (
    BOXES,
    HEAD,
    SOURCES,
    VOCABULARY,
    backward,
    config_with,
    make_input,
    make_model,
    narrow_config,
    random_boxes,
)
from torch.testing import assert_close

from hier_sgg import (
    InputError,
    SceneGraphPredictor,
    Trainer,
    add_hier_sgg_config,
    configure_from_data,
    load_config,
    model_config,
    to_scene_graph,
)
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.cli import main
from hier_sgg.config import flatten
from hier_sgg.modeling import SOURCE_REGISTRY, STAGE_REGISTRIES, Objects, Source
from hier_sgg.modeling.sources import source_type
from hier_sgg.structures import (
    COCO_NAMES,
    SceneGraph,
    Vocabulary,
    decode_mask,
    read_jsonl,
    write_jsonl,
)

ZOO = Path(detectron2.__file__).parent / "model_zoo" / "configs"
FASTER, MASK = "COCO-Detection/faster_rcnn", "COCO-InstanceSegmentation/mask_rcnn"
NARROW = {
    **{"MODEL.RESNETS.STEM_OUT_CHANNELS": 8, "MODEL.RESNETS.RES2_OUT_CHANNELS": 8},
    **{"MODEL.RESNETS.WIDTH_PER_GROUP": 2, "MODEL.FPN.OUT_CHANNELS": 8},
    **{"MODEL.ROI_BOX_HEAD.FC_DIM": 8, "MODEL.ROI_MASK_HEAD.CONV_DIM": 4},
    **{"MODEL.RPN.POST_NMS_TOPK_TRAIN": 8, "MODEL.RPN.POST_NMS_TOPK_TEST": 8},
    **{"INPUT.MIN_SIZE_TRAIN": (64,), "INPUT.MIN_SIZE_TEST": 64, "MODEL.DEVICE": "cpu"},
    **{"MODEL.PIXEL_STD": [9e3] * 3, "TEST.DETECTIONS_PER_IMAGE": 12, "DATALOADER.NUM_WORKERS": 0},
}
SHORT = {"SOLVER.MAX_ITER": 2, "SOLVER.IMS_PER_BATCH": 1, f"{HEAD}.CHANNELS": 8}
PHOTO = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)


@pytest.fixture
def data(tmp_path):
    """Settings for a set whose three classes have two of COCO's names, in other spellings."""
    names, boxes = Vocabulary(("Dogs", "sofa", "yak"), ("on", "under")), [[4, 4, 40, 40]] * 3
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    graph = SceneGraph.build(names, "a.png", boxes, [0, 1, 2], [(0, 1, 0), (2, 0, 1)])
    write_jsonl(tmp_path / "set.jsonl", [graph], names)
    sets = dict.fromkeys(("DATASETS.TRAIN", "DATASETS.TEST"), tmp_path / "set.jsonl")
    return NARROW | SHORT | sets | {"OUTPUT_DIR": tmp_path / "run", "MODEL.PRECISION": "float32"}


def train(config, settings, *options):
    pairs = map(str, chain(*settings.items()))
    assert main(["train", "--config-file", str(config), *options, *pairs]) == 0


def detectron2s_own(config, path, classes=80):
    """Detectron2's model of that config, with weights saved as its zoo has them."""
    cfg = get_cfg()
    cfg.merge_from_file(config)
    cfg.merge_from_list([*chain(*NARROW.items()), "MODEL.ROI_HEADS.NUM_CLASSES", classes])
    torch.manual_seed(0)
    model = build_model(cfg).eval()
    favoured = [COCO_NAMES.index(name) % classes for name in ("dog", "couch", "toaster")]
    model.roi_heads.box_predictor.cls_score.bias.data[favoured] = torch.tensor([5, 5.1, 5.2])
    if cfg.MODEL.MASK_ON:
        model.roi_heads.mask_head.predictor.bias.data += 0.1
    arrays = {name: values.numpy() for name, values in model.state_dict().items()}
    path.write_bytes(pickle.dumps({"model": arrays, "__author__": "x"}, 2))
    cfg.MODEL.WEIGHTS = str(path)
    return cfg


def test_adding_our_keys_changes_no_setting_of_detectron2_but_the_device():
    add_hier_sgg_config(cfg := get_cfg())
    ours = flatten(cfg)
    assert {key for key, value in flatten(get_cfg()).items() if ours[key] != value} <= {
        "MODEL.DEVICE"
    }


def test_a_pretrained_network_gets_its_colours_in_whichever_order_the_config_reads():
    outputs = []
    for order in "RGB", "BGR":
        model, inputs = make_model(narrow_config({"INPUT.FORMAT": order})).eval(), make_input()
        inputs["image"] = inputs["image"].flip(0) if order == "BGR" else inputs["image"]
        outputs.append(model.features(inputs).maps["stage2"])
    assert_close(*outputs)


@pytest.mark.parametrize("name", [f"{FASTER}_R_50_FPN", f"{FASTER}_R_50_C4", f"{MASK}_R_50_FPN"])
def test_a_zoo_config_trains_its_detector_and_relations(name, data, tmp_path):
    config = ZOO / f"{name}_1x.yaml"
    train(config, data | {"MODEL.WEIGHTS": ""})
    last = json.loads((tmp_path / "run/metrics.json").read_text().splitlines()[-1])
    assert {"loss_rpn_cls", "loss_box_reg", "loss_predicate"} <= set(last)
    before = (tmp_path / "run/inference/predictions.jsonl").read_bytes()
    train(config, data | {"MODEL.WEIGHTS": ""}, "--eval-only")
    assert (tmp_path / "run/inference/predictions.jsonl").read_bytes() == before
    assert model_config(tmp_path / "run").INPUT.FORMAT == "BGR"


def test_a_model_is_scored_on_the_maps_that_it_was_trained_on(data, tmp_path):
    config, data = ZOO / f"{FASTER}_R_50_FPN_1x.yaml", data | {"MODEL.WEIGHTS": ""}
    data |= {f"{HEAD}.TASK": "predcls", "MODEL.PIXEL_STD": [60.0] * 3}
    train(config, data | {f"{HEAD}.IN_FEATURES": ["p4"]})
    before = (tmp_path / "run/inference/predictions.jsonl").read_bytes()
    train(config, data, "--eval-only")
    assert (tmp_path / "run/inference/predictions.jsonl").read_bytes() == before


def test_a_zoo_model_that_is_no_rcnn_is_refused_by_name(data):
    with pytest.raises(SystemExit, match="not on a PanopticFPN"):
        train(ZOO / "COCO-PanopticSegmentation/panoptic_fpn_R_50_1x.yaml", data)


def test_a_frozen_mask_rcnn_meets_the_data_by_name_and_keeps_its_masks(data, tmp_path):
    config = ZOO / f"{MASK}_R_50_FPN_1x.yaml"
    plain = DefaultPredictor(detectron2s_own(config, tmp_path / "coco.pkl"))(PHOTO[:, :, ::-1])
    train(config, data | {"MODEL.WEIGHTS": tmp_path / "coco.pkl", "MODEL.FROZEN_DETECTOR": True})

    ours = {COCO_NAMES.index("dog"): "Dogs", COCO_NAMES.index("couch"): "sofa"}
    everything = plain["instances"]
    expected = everything[torch.isin(everything.pred_classes, torch.tensor(list(ours)))]
    assert 2 < len(expected) < len(everything)
    graph = SceneGraphPredictor(tmp_path / "run", top_k=1000, min_score=0)(PHOTO)
    assert graph.label_names == [ours[label] for label in expected.pred_classes.tolist()]
    np.testing.assert_allclose(graph.scores, expected.scores, rtol=1e-4)
    np.testing.assert_allclose(graph.boxes, expected.pred_boxes.tensor, atol=1e-3)
    masks = np.stack(list(map(decode_mask, graph.object_columns["mask"])))
    assert masks.any()
    assert (masks != expected.pred_masks.numpy()).mean() < 1e-4
    (saved,) = read_jsonl(tmp_path / "run/inference/predictions.jsonl")
    assert all(saved.object_columns["mask"])


def test_one_mask_config_trains_a_detector_and_then_a_head_on_it(data, tmp_path):
    config, detector = ZOO / f"{MASK}_R_50_FPN_1x.yaml", tmp_path / "detector"
    train(config, data | {"MODEL.WEIGHTS": "", "MODEL.RELATION_ON": False, "OUTPUT_DIR": detector})
    for options in (), ("--eval-only",), ("--resume",):
        train(config, data | {"MODEL.WEIGHTS": detector, "MODEL.FROZEN_DETECTOR": True}, *options)
    graph = SceneGraphPredictor(tmp_path / "run", min_score=0)(PHOTO)
    assert len(graph.pairs)
    assert not graph.object_columns


@pytest.mark.parametrize("name", ["model_final.safetensors", "model_final.pth"])
def test_our_weights_keep_their_order_of_colours_in_the_next_run(name, data, tmp_path):
    config, first = ZOO / f"{FASTER}_R_50_FPN_1x.yaml", tmp_path / "first"
    train(config, data | {"MODEL.WEIGHTS": "", "INPUT.FORMAT": "RGB", "OUTPUT_DIR": first})
    train(config, data | {"MODEL.WEIGHTS": first / name, "MODEL.FROZEN_DETECTOR": True})
    assert model_config(tmp_path / "run").INPUT.FORMAT == "RGB"


def frozen_mask_rcnn(data, tmp_path):
    config = ZOO / f"{MASK}_R_50_FPN_1x.yaml"
    detectron2s_own(config, tmp_path / "coco.pkl")
    settings = data | {"MODEL.WEIGHTS": tmp_path / "coco.pkl", "MODEL.FROZEN_DETECTOR": True}
    trainer = Trainer(load_config(config, list(map(str, chain(*settings.items())))))
    trainer.resume_or_load()
    return trainer.network


def test_training_computes_no_masks(data, tmp_path):
    model, calls = frozen_mask_rcnn(data, tmp_path), []
    model.source.roi_heads.mask_head.register_forward_hook(lambda *_: calls.append("masks"))
    backward(model, [make_input(relations=[(0, 1, 0)])])
    assert not calls
    assert model.eval()([make_input()])[0]["instances"].has("pred_masks")


def test_the_head_trains_on_the_detections_that_it_gets_at_inference(data, tmp_path):
    model, seen = frozen_mask_rcnn(data, tmp_path), []
    model.relation_head.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[1]))
    backward(model, [inputs := make_input(relations=[(0, 1, 0)])])
    assert_close(seen[0].labels, model.eval()([inputs])[0]["instances"].pred_classes)


def test_a_frozen_detector_of_unknown_classes_needs_their_names(data, tmp_path):
    config = ZOO / f"{FASTER}_R_50_FPN_1x.yaml"
    detectron2s_own(config, tmp_path / "own.pkl", classes=5)
    settings = data | {"MODEL.WEIGHTS": tmp_path / "own.pkl", "MODEL.FROZEN_DETECTOR": True}
    cfg = load_config(config, list(map(str, chain(*settings.items()))))
    with pytest.raises(InputError, match=r"has 5 classes.*MODEL\.RCNN\.CLASSES"):
        configure_from_data(cfg.clone())
    cfg.MODEL.RCNN.CLASSES = ["yak", "hut", "dog", "tent", "rope"]
    trainer = Trainer(cfg)
    trainer.resume_or_load()
    names = trainer.network.labels.objects
    classes = trainer.network.eval()([make_input()])[0]["instances"].pred_classes
    assert {names[label] for label in classes} == {"yak", "Dogs"}


@pytest.mark.parametrize("source", SOURCES)
def test_default_predictor_and_visualizer_take_a_model_file(source, tiny_hub, tmp_path):
    cfg, path = config_with("Light", source, tiny_hub), tmp_path / "m.safetensors"
    if source_type(cfg).needs_boxes:
        pytest.skip("DefaultPredictor has no way to give boxes")
    model = make_model(cfg)
    for name, values in model.named_parameters():
        values.data += 4 * name.endswith("by_class.bias")  # Else new heads would find nothing.
    save_model(path, model, cfg)
    predictor = DefaultPredictor(cfg := model_config(path))
    output = predictor(PHOTO[:, :, ::-1])
    graph = to_scene_graph(output, cfg, min_score=0)
    expected = SceneGraphPredictor(path, min_score=0)(PHOTO)
    assert len(graph.pairs)
    assert graph.to_sentences() == expected.to_sentences()
    np.testing.assert_allclose(graph.triplet_scores, expected.triplet_scores, rtol=1e-4)
    visualizer = pytest.importorskip("detectron2.utils.visualizer", reason="it needs OpenCV")
    drawn = visualizer.Visualizer(PHOTO, predictor.metadata).draw_instance_predictions(
        output["instances"]
    )
    texts = [text.get_text().split()[0] for text in drawn.ax.texts]
    assert texts
    assert set(texts) <= {"cat", "mat", "hat"}


def test_detectron2s_checkpointer_refuses_a_model_file_with_names_in_another_order(tmp_path):
    cfg, path = narrow_config(), tmp_path / "m.safetensors"
    save_model(path, make_model(cfg), cfg)
    cfg.MODEL.WEIGHTS = str(path)
    cfg.MODEL.DATA.OBJECTS.reverse()
    with pytest.raises(InputError, match=r"other MODEL\.DATA\.OBJECTS"):
        DefaultPredictor(cfg)


def test_default_predictor_scores_enough_pairs_for_any_top_k(tmp_path, monkeypatch):
    monkeypatch.setattr("hier_sgg.modeling.decoding._FIRST_ROUND", {"cpu": 8})
    cfg, path = narrow_config(), tmp_path / "m.safetensors"
    save_model(path, make_model(cfg), cfg)
    predictor = DefaultPredictor(cfg := model_config(path))
    rows = torch.arange(30)
    objects = Objects((128, 192), random_boxes(30), 0.7**rows, rows % 3, VOCABULARY.objects)
    predictor.model.source.register_forward_hook(lambda *_: ([objects], {}))
    assert len(to_scene_graph(predictor(PHOTO), cfg, top_k=800, min_score=0).pairs) == 800


def test_a_frozen_config_is_not_written_to():
    cfg = narrow_config()
    cfg.freeze()
    with pytest.raises(InputError, match="frozen"):
        configure_from_data(cfg)
    assert not cfg.MODEL.DATA.OBJECTS


def test_the_manuals_stages_register_from_outside_with_their_own_settings(
    data, tmp_path, monkeypatch
):
    for registry in STAGE_REGISTRIES:
        monkeypatch.setattr(registry, "_obj_map", dict(registry._obj_map))
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S):
        exec(code, {"__name__": "mine"})
    own = {"MODEL.SOURCE": "Tiles", "MODEL.TILES.SIDE": 3, f"{HEAD}.FRAMEWORK": "Product"}
    own |= {f"{HEAD}.CLASSIFIER": "Cosine", "MODEL.COSINE.DIM": 6, "MODEL.PIXEL_STD": [60.0] * 3}
    train("quickstart.yaml", data | own)
    model = SceneGraphPredictor(tmp_path / "run").model
    assert len(model.inference(make_input())["instances"]) == 9
    assert model.classifier.prototypes.shape == (3, 6)
    assert model.relation_head.regions.fusion is not None


class Tracker(Source):
    """It has words and a column of its own, and a part that is called like one of the model's."""

    def __init__(self, cfg, backbone):
        super().__init__(cfg, backbone)
        self.backbone = copy.deepcopy(backbone)
        torch.nn.init.ones_(next(self.backbone.parameters()))

    def forward(self, features, inputs, truth):
        (size,), names, rows = features.image_sizes, ("Hats", "yak", "cat"), torch.arange(3)
        boxes, columns = torch.tensor(BOXES[:3]).float(), {"track": rows + 7}
        columns["depth"] = rows.bfloat16()
        return [Objects(size, boxes, torch.ones(3), rows, names, columns=columns)], {}


def test_a_source_from_outside_keeps_its_weights_and_its_columns(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(SOURCE_REGISTRY._obj_map, "Tracker", Tracker)
        cfg, path = narrow_config({"MODEL.SOURCE": "Tracker"}), tmp_path / "m.safetensors"
        save_model(path, model := make_model(cfg), cfg)
        predictor = SceneGraphPredictor(path, min_score=0)
        assert_close(list(predictor.model.parameters()), list(model.parameters()))
        objects = json.loads(predictor(PHOTO).to_json())["objects"]
        assert [(x["label"], x["track"], x["depth"]) for x in objects] == [
            ("hat", 7, 0),
            ("cat", 9, 2),
        ]
    with pytest.raises(InputError, match=r"'Tracker'.*first import its file"):
        SceneGraphPredictor(path)
