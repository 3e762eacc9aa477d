"""The pretrained detector, with tiny stand-ins that are loaded as real ones are."""

import itertools
import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tests.helpers import (
    LABELS,
    awkward_inputs,
    backward,
    make_input,
    make_model,
    narrow_config,
    plain_iou,
    random_boxes,
)
from tests.modeling.test_model import check_trains_and_predicts
from tests.modeling.tiny_hub import save_detector
from torch.nn import functional as F
from torch.testing import assert_close
from torchvision.ops import box_convert, generalized_box_iou

from hier_sgg import InputError, SceneGraph, SceneGraphPredictor, load_config
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.modeling import DetrBackbone
from hier_sgg.modeling.backbones import pretrained
from hier_sgg.modeling.backbones.networks import FAMILIES
from hier_sgg.modeling.grid import pool
from hier_sgg.modeling.sources.detr.classes import detector_classes
from hier_sgg.modeling.sources.detr.detector import Detector, Target, found_in
from hier_sgg.modeling.sources.detr.tuned_decoder import set_losses
from hier_sgg.training import Trainer


def fast_model(tiny_hub, head=None, **detr):
    settings = tiny_hub | {"MODEL.DETR": detr}
    return make_model(narrow_config(settings, "small/closed.yaml", **(head or {})))


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_finds_what_transformers_finds_and_takes_new_heads(family, tmp_path, tiny_hub):
    name, image = save_detector(tmp_path, family), torch.rand(1, 3, 96, 96)
    _, boxes, scores = DetrBackbone(name).detect(image)
    if "detr" in family.removeprefix("rt_detr"):
        mean, std = torch.tensor([[0.5, 0.4, 0.3], [0.2, 0.3, 0.25]])[:, :, None, None]
        image = (image - mean) / std
    plain = transformers.AutoModelForObjectDetection.from_pretrained(name)(image)
    wanted = plain.logits.softmax(2)[..., :-1] if family == "detr" else plain.logits.sigmoid()
    assert_close(scores, wanted, atol=1e-4, rtol=0)
    assert_close(boxes, box_convert(plain.pred_boxes, "cxcywh", "xyxy"), atol=1e-4, rtol=0)
    model, batch = fast_model(tiny_hub, NAME=name), [make_input(size=(70, 130))]
    assert backward(model, batch)["loss_detection_class"].isfinite()
    assert model.eval()(batch)[0]["instances"].scores.isfinite().all()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("tune", ["none", "decoder", "heads"])
def test_awkward_images_and_layouts(tune, precision, tiny_hub):
    model = fast_model(tiny_hub | {"MODEL.PRECISION": precision}, TUNE=tune)
    awkward = list(awkward_inputs().values())
    check_trains_and_predicts(model, [awkward[:1], [*awkward, make_input(size=(90, 40))]])
    layout = {key: value for key, value in make_input().items() if key != "image"}
    assert backward(model, [awkward[0], layout])["loss_predicate"] > 0


def test_any_framework_takes_the_detectors_objects(tiny_hub):
    head = {"FRAMEWORK": "FNet", "REGION_CONVS": 1, "HGFL": True, "FUSION": "hgm"}
    check_trains_and_predicts(fast_model(tiny_hub, head), [[make_input(), make_input(1, ())]])


def test_an_untuned_decoder_is_the_detector_whatever_its_batch(tiny_hub):
    model = fast_model(tiny_hub, TUNE="decoder").eval()
    inputs = [make_input(size=(64, 130)), make_input(size=(100, 64), seed=1)]
    features = model.runner.run_frozen(model.backbone, model.source, [], inputs)
    boxes, scores, _ = model.source.detector.tuned(features, None)
    assert_close(boxes, found_in(features)[0], atol=1e-4, rtol=0)
    # "cat" is the detector's second class, and its odds against background stay.
    theirs = found_in(features)[1]
    odds = theirs[..., 1] / (1 - theirs.sum(2))
    assert_close(scores[..., 0] / (1 - scores.sum(2)), odds, atol=1e-4, rtol=1e-2)


def test_the_set_loss_is_that_of_the_cheapest_assignment():
    torch.manual_seed(0)
    logits, boxes = torch.randn(1, 4, 3), random_boxes(4, size=0.5)[None] / 3
    truth, labels = random_boxes(2, 1, 0.5) / 3, torch.tensor([1, 0])

    def box_error(queries):
        ours, theirs = (box_convert(x, "xyxy", "cxcywh") for x in (boxes[0, queries], truth))
        overlap = generalized_box_iou(boxes[0, queries], truth).diag()
        return 5 * (ours - theirs).abs().sum() + 2 * (1 - overlap).sum()

    options = map(list, itertools.permutations(range(4), 2))
    best = min(options, key=lambda q: box_error(q) - logits[0].softmax(1)[q, labels].sum())
    wanted = torch.full((4,), 2).index_put((torch.tensor(best),), labels)
    losses = set_losses(logits, boxes, [Target(truth, labels)])
    assert_close(losses["loss_detr_box"], box_error(best) / 2)
    assert_close(
        losses["loss_detr_class"], F.cross_entropy(logits[0], wanted, torch.tensor([1, 1, 0.1]))
    )


def test_pooling_averages_each_bin():
    maps, box = torch.randn(1, 12, 12, 5), torch.tensor([[[2, 3, 8, 12]]]) / 12
    patch = maps[0, 3:12, 2:8].permute(2, 0, 1)
    for bins in (1, 3):
        wanted = F.adaptive_avg_pool2d(patch, bins).permute(1, 2, 0)
        assert_close(pool(maps, box, bins)[0, 0], wanted)


def test_selection_is_greedy_nms_within_each_class():
    torch.manual_seed(0)
    boxes, scores = random_boxes(20) / 125, torch.rand(20, 3)
    kept = []
    for cell in scores.flatten().argsort(descending=True).tolist():
        rivals = [other for other in kept if other % 3 == cell % 3]
        if all(plain_iou(boxes[cell // 3], boxes[other // 3]) <= 0.2 for other in rivals):
            kept.append(cell)
    detector = Detector(torch.arange(3), None, learned=[False] * 3, limit=30, nms_thresh=0.2)
    found, best, labels = detector.select(boxes, scores)
    kept = torch.tensor(kept[:30])
    assert kept.tolist() != scores.flatten().topk(30).indices.tolist()
    assert_close((found, best, labels), (boxes[kept // 3], scores.flatten()[kept], kept % 3))


def test_a_class_without_examples_is_found_by_the_detector_alone(tiny_hub):
    model = fast_model(tiny_hub, ALIASES=[["hat", "ball"]]).eval()
    detector, features = model.source.detector, model.features(make_input())
    detector.learned[2] = False
    _, sure = found_in(features)
    sure[0, :, 3] = torch.linspace(0.9, 1, 12)
    _, scores, _ = detector.candidates(features)
    assert (scores[0, :12, 2].diff() > 0).all()  # The surer the detector, the higher,
    assert (scores[0, :12, 2] < sure[0, :, 3]).all()  # but below its own claim.
    assert scores[0, 12:, :2].all()
    assert not scores[0, 12:, 2].any()


def test_class_names_match_by_form_or_alias(caplog):
    ours, theirs = ["Bikes", "dogs", "skis", "sky", "sofa"], ["Dog", "bicycle", "ski", "sofa"]
    aliases = {"bike": "bicycle", "sofa": "couch", "sky": "skie"}
    assert detector_classes(ours, theirs, aliases).tolist() == [1, 0, 2, -1, 3]
    assert "has no 'skie'. Did you mean 'ski'?" in caplog.text
    with pytest.raises(InputError, match="EXTRA_CLASSES: the detector has no 'sky'"):
        detector_classes(ours, theirs, {}, ["dogs", "sky"])


@pytest.mark.parametrize(
    "setting", [{"ALIASES": ["tap", "toilet"]}, {"DROPOUT": 1.5}, {"DETECTIONS": 0}]
)
def test_a_wrong_setting_is_named(setting, tiny_hub):
    LABELS.write_to(cfg := narrow_config(tiny_hub | {"MODEL.DETR": setting}, "small/closed.yaml"))
    with pytest.raises(InputError, match=f"MODEL.DETR.{next(iter(setting))} must be"):
        Trainer.build_model(cfg)


def test_only_the_heads_load_the_vit(tiny_hub):
    assert set(fast_model(tiny_hub, TUNE="none", VIT="nosuch").features(make_input()).maps) == {
        "detr"
    }


def test_a_model_finds_its_detectors_folder_from_elsewhere_and_beside_it(
    tiny_hub, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    save_detector(tmp_path / "mine")
    cfg = narrow_config(tiny_hub | {"MODEL.DETR.NAME": "mine"}, "small/closed.yaml")
    save_model(tmp_path / "run/model_final.safetensors", make_model(cfg), cfg)
    monkeypatch.chdir("run")
    assert SceneGraphPredictor(".").model.backbone.names[0] == str(tmp_path / "mine")
    (tmp_path / "mine").rename(tmp_path / "gone")
    with pytest.raises(InputError, match=r"no model folder .*mine"):
        SceneGraphPredictor(".")
    (tmp_path / "gone").rename("mine")
    assert SceneGraphPredictor(".").model.backbone.names[0] == "mine"


def test_a_run_learns_to_detect_and_stores_only_what_it_trained(fast_run):
    results = json.loads((fast_run / "inference/results.json").read_text())
    assert results["bbox"]["AP50"] > 1  # From random features on 4 × 4 cells. Untrained, it is 0.
    stored = load_file(fast_run / "model_final.safetensors")
    assert [name for name in stored if name.startswith("backbone")] == ["backbone.checksum"]


@pytest.mark.parametrize("change", ["matrix", "preprocessing"])
def test_other_pretrained_weights_are_refused(change, tiny_hub, tmp_path):
    state, name = fast_model(tiny_hub).state_dict(), save_detector(tmp_path)
    fast_model(tiny_hub, NAME=name).load_state_dict(state)
    if change == "matrix":
        tensors = {k: v.clone() for k, v in load_file(tmp_path / pretrained.WEIGHTS).items()}
        tensors[min(key for key in tensors if "q_proj.weight" in key)] *= 1.01
        save_file(tensors, tmp_path / pretrained.WEIGHTS, {"format": "pt"})
    else:
        (tmp_path / "preprocessor_config.json").write_text('{"do_normalize": false}')
    with pytest.raises(InputError, match="trained on other weights"):
        fast_model(tiny_hub, NAME=name).load_state_dict(state)


def test_offline_and_without_a_copy_the_message_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"facebook/detr-resnet-50 .* If this machine is offline"):
        SceneGraphPredictor()
    with pytest.raises(InputError, match=r"folder .* has no config.json"):
        pretrained.load_detector(str(tmp_path))


def test_given_boxes_are_pruned_by_their_own_scores(tiny_hub, tmp_path):
    cfg = load_config("small/closed.yaml", [*itertools.chain(*tiny_hub.items())])
    cfg.MODEL.DEVICE, cfg.MODEL.ROI_RELATION_HEAD.LIGHT.PAIRS = "cpu", 2
    save_model(tmp_path / "m.safetensors", make_model(cfg), cfg)
    predictor = SceneGraphPredictor(tmp_path / "m.safetensors", min_score=0)
    boxes, image = [[x, x, x + 20, x + 20] for x in range(0, 40, 8)], np.zeros((64, 64, 3), "u1")
    for sure in [0, 3], [2, 4]:
        scores = np.where(np.isin(range(5), sure), 0.9, 0.01)
        given = SceneGraph.build(predictor.vocabulary, "a", boxes, [0] * 5, scores=scores)
        assert sorted(predictor(image, given).pairs.tolist()) == [sure, sure[::-1]]


@pytest.mark.parametrize("read", ["detr", "vit"])
def test_given_boxes_run_only_the_network_that_the_head_reads(read, tiny_hub):
    model = fast_model(tiny_hub, {"IN_FEATURES": [read]})
    check_trains_and_predicts(model, [[make_input(), make_input(0, ())]])
    assert set(model.features(make_input()).maps) == {"detr", "vit"}
    assert set(model.features(make_input(), "predcls").maps) == {read}


def test_a_vits_map_is_pooled_in_shares_of_the_photo(tiny_hub):
    model = fast_model(tiny_hub, {"IN_FEATURES": ["vit"], "POOLER_RESOLUTION": 1}).eval()
    features = model.features(make_input(size=(40, 80)))
    pooled = model.relation_head.pooler(features, [torch.tensor([[40.0, 0, 80, 10]])])
    assert_close(pooled[0, 0], features.maps["vit"][0, :, :1, 2:].mean((1, 2)))


def test_other_families_and_padding_processors_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="is a table-transformer model"):
        DetrBackbone(save_detector(tmp_path / "table", "table-transformer"))
    name = save_detector(tmp_path / "padded", "rt_detr")
    padding = {"size": {"max_height": 96, "max_width": 96}, "pad_size": {"height": 96, "width": 96}}
    (tmp_path / "padded/preprocessor_config.json").write_text(json.dumps(padding))
    with pytest.raises(InputError, match="pads photos"):
        DetrBackbone(name)


def test_pascal_vocs_spellings_match():
    voc = ["aeroplane", "diningtable", "motorbike", "pottedplant", "sofa", "tvmonitor"]
    ours = ["airplane", "table", "motorcycle", "potted plant", "couch", "tv"]
    assert detector_classes(ours, voc, {}).tolist() == list(range(6))
