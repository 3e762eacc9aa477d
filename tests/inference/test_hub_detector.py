import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from tests.helpers import make_model, narrow_config
from tests.inference.tiny_detectors import PADDED, save_closed, save_grounding_dino, save_owl
from tests.modeling.tiny_hub import LABELS

from hier_sgg.annotations.images import as_photo
from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.cli import main
from hier_sgg.errors import InputError
from hier_sgg.inference import SceneGraphPredictor
from hier_sgg.inference.hub_detector import open_detector
from hier_sgg.structures import read_jsonl

WIDTH, HEIGHT = 120, 60
IMAGE = Image.fromarray(np.random.default_rng(0).integers(256, size=(6, 12, 3), dtype=np.uint8))
IMAGE = IMAGE.resize((WIDTH, HEIGHT))
PHOTO = as_photo(IMAGE)
WORDS = ["Hard_Hat", "T-shirt", "St. Bernard", "cat"]


@pytest.fixture(scope="module")
def rt_detr(tmp_path_factory):
    return save_closed(tmp_path_factory.mktemp("rt_detr"), "rt_detr")


@pytest.fixture(scope="module")
def owlv2(tmp_path_factory):
    return save_owl(tmp_path_factory.mktemp("owlv2"), "owlv2")


@torch.no_grad()
def plainly(folder, **text):
    """The processor, its inputs and the network's output, as transformers' manual gets them."""
    auto = tf.AutoModelForZeroShotObjectDetection if text else tf.AutoModelForObjectDetection
    processor = (tf.AutoProcessor if text else tf.AutoImageProcessor).from_pretrained(folder)
    inputs = processor(images=IMAGE, return_tensors="pt", **text)
    return processor, inputs, auto.from_pretrained(folder, attn_implementation="eager")(**inputs)


def assert_same(graph, boxes, names, scores):
    """But for the order, and for what lies outside the photo."""
    boxes = np.asarray(boxes).clip(0, [WIDTH, HEIGHT] * 2)
    rows = [i for i, (x1, y1, x2, y2) in enumerate(boxes) if x1 < x2 and y1 < y2]
    rows.sort(key=lambda i: -scores[i])
    assert len(rows) > 1
    assert graph.label_names == [names[i] for i in rows]
    np.testing.assert_allclose(graph.boxes, boxes[rows], atol=1e-3)
    np.testing.assert_allclose(graph.scores, np.asarray(scores)[rows], atol=1e-5)


@pytest.mark.parametrize("family", ["detr", "yolos", "table-transformer", "rt_detr", "d_fine"])
def test_a_closed_detector_gives_what_transformers_gives(family, tmp_path):
    processor, _, outputs = plainly(save_closed(tmp_path, family))
    (own,) = processor.post_process_object_detection(outputs, target_sizes=[(HEIGHT, WIDTH)])
    names = [LABELS[label] for label in own["labels"]]
    assert_same(open_detector(tmp_path, None)(PHOTO), own["boxes"], names, own["scores"])


def test_boxes_on_a_padded_canvas_undo_what_the_processor_does_to_annotations(tmp_path):
    detector = open_detector(save_closed(tmp_path, "rt_detr", **PADDED), None)
    box = {"bbox": [30, 10, 60, 40], "category_id": 0, "area": 2400}
    annotations = {"image_id": 0, "annotations": [box]}
    (target,) = detector.processor(IMAGE, annotations=annotations, return_tensors="pt")["labels"]

    def answer_with_the_target(_, __, outputs):
        outputs.pred_boxes, outputs.logits = target["boxes"][None], torch.ones(1, 1, 4)

    detector.model.register_forward_hook(answer_with_the_target)
    np.testing.assert_allclose(detector(PHOTO).boxes, [[30, 10, 90, 50]], atol=1e-3)


@pytest.mark.parametrize(("family", "canvas"), [("owlv2", WIDTH), ("owlvit", HEIGHT)])
def test_owl_is_prompted_with_the_words_and_its_boxes_are_shares_of_its_canvas(
    family, canvas, tmp_path
):
    prompts = ["hard hat", "t-shirt", "st. bernard", "cat"]
    processor, _, outputs = plainly(save_owl(tmp_path, family), text=[prompts])
    (own,) = processor.post_process_grounded_object_detection(outputs, text_labels=[WORDS])
    boxes = own["boxes"] * torch.tensor([WIDTH, canvas] * 2)
    assert_same(open_detector(tmp_path, WORDS)(PHOTO), boxes, own["text_labels"], own["scores"])


def test_grounding_dino_answers_in_the_users_words_however_many(tmp_path):
    save_grounding_dino(tmp_path)
    # The word of each token, which is a letter here. The four words need two captions.
    captions = {"hard hat. t-shirt.": ".0000000.1111111..", "st bernard. cat.": ".222222222.333.."}
    boxes, names, scores = [], [], []
    for caption, owners in captions.items():
        processor, inputs, outputs = plainly(tmp_path, text=caption)
        assert inputs.input_ids.shape[1] == len(owners)
        outputs.logits[..., [i for i, owner in enumerate(owners) if owner == "."]] = -torch.inf
        (own,) = processor.post_process_grounded_object_detection(
            outputs, inputs.input_ids, target_sizes=[(HEIGHT, WIDTH)]
        )
        best, tokens = outputs.logits[0].sigmoid().max(1)
        names += [WORDS[int(owners[token])] for token in tokens[best > 0.25]]
        boxes, scores = boxes + own["boxes"].tolist(), scores + own["scores"].tolist()
    detector = open_detector(tmp_path, WORDS)
    assert len(set(names)) > 1
    assert_same(detector(PHOTO), boxes, names, scores)


def test_objects_keep_and_rename_a_closed_detectors_classes(rt_detr, caplog):
    everything = open_detector(rt_detr, None)(PHOTO)
    first = everything.label_names[0]
    word = {"dog": "Dogs", "Cats": "cat", "rug": "RUG", "ball": "balls"}[first]
    some = open_detector(rt_detr, ["zebra", word])(PHOTO)
    kept = np.array(everything.label_names) == first
    assert some.label_names == [word] * kept.sum()
    assert np.array_equal(some.boxes, everything.boxes[kept])
    assert "no class for 'zebra'" in caplog.text
    with pytest.raises(InputError, match=r"knows none of --objects.*dog, Cats"):
        open_detector(rt_detr, "zebra")


def test_a_closed_detectors_classes_stand_in_for_their_kin(rt_detr):
    words = {"dog": "animal", "Cats": "animal", "rug": "red rug", "ball": "red ball"}
    everything = open_detector(rt_detr, None)(PHOTO)
    renamed = open_detector(rt_detr, "animal, red rug, red ball")(PHOTO)
    assert renamed.label_names == [words[name] for name in everything.label_names]


def test_what_cannot_be_run_is_refused(rt_detr, owlv2, tmp_path):
    with pytest.raises(InputError, match="name that with --objects"):
        open_detector(owlv2, None)
    shutil.copytree(owlv2, tmp_path / "owl", ignore=shutil.ignore_patterns("tokenizer.json"))
    with pytest.raises(InputError, match="has no tokenizer"):
        open_detector(tmp_path / "owl", "cat")
    folder = shutil.copytree(rt_detr, tmp_path / "pickled")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        open_detector(folder, None)
    for config, cause in [
        ('{"model_type": "bert"}', "not an object detector of transformers.*'bert'"),
        ('{"auto_map": {"AutoModelForObjectDetection": "own.Net"}}', "not an object detector"),
        ("{", "cannot be loaded"),
    ]:
        (folder / "config.json").write_text(config)
        with pytest.raises(InputError, match=cause):
            open_detector(folder, None)
    with pytest.raises(SystemExit, match="either --boxes or --detector"):
        main(["predict", "--boxes", "a.jsonl", "--detector", str(rt_detr)])


def saved(folder, path="quickstart.yaml"):
    cfg = narrow_config({"INPUT.MIN_SIZE_TEST": 64}, path)
    save_model(folder / "model.safetensors", make_model(cfg), cfg)
    return folder / "model.safetensors"


@pytest.mark.parametrize("config", ["quickstart.yaml", "bases/layout.yaml"])
def test_predict_relates_the_detectors_objects(config, owlv2, tmp_path, monkeypatch, caplog):
    IMAGE.save(photo := tmp_path / "a.png")
    monkeypatch.delattr("hier_sgg.modeling.sources.RPN.forward")  # The model's own detector.
    options = ["--weights", saved(tmp_path, config), "--output", tmp_path / "out", "--no-draw"]
    options += ["--detector", owlv2, "--objects", ",".join(WORDS)]
    assert main(["predict", *map(str, [photo, *options])]) == 0
    (graph,) = read_jsonl(tmp_path / "out/predictions.jsonl")
    assert json.loads((tmp_path / "out/vocabulary.json").read_text())["objects"] == WORDS
    assert graph.trimmed
    assert len(graph.pairs)
    assert graph.size == (WIDTH, HEIGHT)
    assert "given_objects" not in graph.extras
    assert "own detector" not in caplog.text
    own = open_detector(owlv2, WORDS)(PHOTO)
    rows = np.abs(graph.boxes[:, None] - own.boxes).sum(2).argmin(1)
    assert graph.label_names == [own.label_names[row] for row in rows]
    np.testing.assert_allclose(graph.boxes, own.boxes[rows], atol=0.1)
    np.testing.assert_allclose(graph.scores, own.scores[rows], atol=1e-3)


def test_threads_share_a_detector_and_a_photo_may_have_no_objects(owlv2, tmp_path):
    predictor = SceneGraphPredictor(saved(tmp_path), detector=owlv2, objects=WORDS)
    images = [IMAGE, IMAGE.rotate(90, expand=True)] * 2
    alone = [predictor(image).to_json() for image in images]
    with ThreadPoolExecutor(4) as threads:
        assert [graph.to_json() for graph in threads.map(predictor, images)] == alone
    assert predictor(IMAGE, ([[1, 2, 30, 40]], ["mat"])).label_names == ["mat"]

    def find_nothing(_, __, outputs):
        outputs.logits.fill_(-9)

    predictor.detector.model.register_forward_hook(find_nothing)
    assert predictor(IMAGE).label_names == []
