"""Neural Motifs and the Transformer against Scene-Graph-Benchmark.

The counts and the golden values come from running that project's own modules (commit 6f75881): with
its VG150 config for the counts, and with the weights and inputs of `small_case` for the values.
"""

import math
from collections import Counter

import pytest
import torch
from detectron2.layers import ShapeSpec
from tests.helpers import (
    BOXES,
    LABELS,
    VOCABULARY,
    backward,
    config_with,
    make_input,
    make_model,
)
from torch.testing import assert_close
from torchvision.ops import roi_align

from hier_sgg.checkpoint.model_file import save_model
from hier_sgg.config import load_config
from hier_sgg.data import LabelSpace
from hier_sgg.errors import InputError
from hier_sgg.modeling import Outputs, PairGraph
from hier_sgg.modeling.backbones import Features
from hier_sgg.modeling.frameworks.neural_motifs import NeuralMotifsBranch
from hier_sgg.modeling.frameworks.stacked import Widths, distinct_labels
from hier_sgg.modeling.frameworks.transformer import TransformerBranch
from hier_sgg.modeling.objects import Objects
from hier_sgg.modeling.pair_graph import Regions
from hier_sgg.modeling.relation import RelationHead
from hier_sgg.modeling.relation.cues import count_frequencies
from hier_sgg.modeling.relation.pooling import Pooler
from hier_sgg.structures import SceneGraph
from hier_sgg.training.solver import build_optimizer

BASELINES = {"NeuralMotifs": "NEURAL_MOTIFS", "Transformer": "TRANSFORMER"}
BRANCHES = {
    "NeuralMotifs": (NeuralMotifsBranch, {}),
    "Transformer": (TransformerBranch, {"heads": 2, "inner_dim": 12}),
}
CLASSES, PREDICATES, CHANNELS, SIDE = 5, 3, 4, 2
WIDTHS, SIZE = Widths(10, 8, 6), 10**7  # At this size, a box's "+1" pixel makes no difference.
# By our layers' names. A sum is of that project's layers, which are several there.
SHARED = {
    "encoder": 51_384_320 + 16_781_312,
    "regions": 2_359_552,
    "unions": 308_608 + 51_384_320 + 16_781_312,
    "guess_vectors": 30_200,
    "label_vectors": 30_200,
    "roles": 525_312,
    "gate": 4_198_400,
    "classifier": 208_947,
    "bias": 1_162_851,
}
COUNTS = {
    "neural_motifs": {
        "position": 4_608,
        "object_context": 20_226_048 + 524_800,
        "decoder": 17_202_007,
        "edge_context": 21_798_912 + 524_800,
    },
    "transformer": {
        "position": 4_544,
        "object_context": 2_265_600 + 12_609_536,
        "predictor": 77_463,
        "edge_context": 2_462_208 + 6_304_768,
        "from_context": 52_275,
    },
}
# The objects' classes; the first predicate's logit for four pairs; and the first class's for five
# objects, which that project does not compute in PredCls.
GOLDEN = {
    ("NeuralMotifs", "predcls"): ([1, 3, 0, 2, 4], [-1.411, 0.589, 0.26, -1.01], []),
    ("NeuralMotifs", "sgcls"): (
        [2, 2, 2, 2, 2],
        [-0.627, 1.243, 0.346, -0.668],
        [-0.035, -0.121, -0.063, -0.205, -0.059],
    ),
    ("NeuralMotifs", "sgdet"): (
        [0, 3, 2, 2, 4],
        [-0.889, 0.836, 0.37, -0.982],
        [-0.035, -0.121, -0.063, -0.205, -0.059],
    ),
    ("NeuralMotifs", "training"): (
        [1, 3, 1, 1, 3, 4, 2, 4],
        [-2.538, 1.123, 0.615, -0.744],
        [-0.218, 0.105, -0.348, -0.075, 0.125],
    ),
    ("Transformer", "predcls"): ([1, 3, 0, 2, 4], [-0.929, -0.766, -1.129, -0.847], []),
    ("Transformer", "sgcls"): (
        [2, 2, 2, 2, 2],
        [3.723, 3.738, 0.169, 1.779],
        [-1.844, -1.8, -1.801, -1.772, -1.802],
    ),
    ("Transformer", "sgdet"): (
        [2, 1, 3, 2, 2],
        [1.053, 0.741, -1.225, 0.041],
        [-1.844, -1.8, -1.801, -1.772, -1.802],
    ),
    ("Transformer", "training"): (
        [2] * 8,
        [8.941, 6.434, 7.843, 4.133],
        [-2.05, -1.985, -1.958, -1.746, -1.748],
    ),
}


def waves(shape, phase):
    """Values without a pattern, which unlike random ones are the same in every version."""
    steps = torch.arange(math.prod(shape), dtype=torch.float64)
    return (0.7 * steps**2 + phase).sin().view(shape).float()


def small_case(name, kind):
    """A branch without dropout, and its inputs. `kind` is a task, or "training" for SGDet's."""
    branch_type, own = BRANCHES[name]
    shared = {"widths": WIDTHS, "num_classes": CLASSES, "nms_thresh": 0.5, "dropout": 0.0}
    branch = branch_type((SIDE**2, CHANNELS), Outputs(PREDICATES, CLASSES), **shared, **own)
    for key, values in branch.named_parameters():
        scale = 2 / math.sqrt(values[0].numel()) if values.ndim > 1 else 0.2
        is_gain = "norm" in key and key.endswith("weight")
        values.data = is_gain + scale * waves(values.shape, sum(key.encode()))
    objects, regions = [], []
    for count in (3, 5) if kind == "training" else (5,):
        boxes = (0.25 * waves((count, 1, 2), count) + torch.tensor([[0.27], [0.73]])).flatten(1)
        boxes[1] = boxes[0] + 0.01
        index = torch.arange(count)
        truth = {"gt_index": index, "gt_labels": (2 * index + 1) % CLASSES}
        if kind == "training":
            truth["gt_index"][2], truth["gt_labels"][2] = -1, CLASSES
        labels = truth["gt_labels"] if kind == "predcls" else None
        image = SIZE * boxes, torch.ones(count), labels
        objects.append(Objects((SIZE, SIZE), *image, **({} if kind == "sgdet" else truth)))
        regions.append(Regions.around(image[0], (index[:, None] != index).nonzero()))
    guess = (2 * waves((sum(map(len, objects)), CLASSES + 1), 1)).softmax(1)
    if kind == "predcls":
        guess = torch.eye(CLASSES + 1)[objects[0].labels]
    graph = PairGraph(objects, regions, guess)
    maps = waves((sum(graph.region_counts), SIDE**2, CHANNELS), 3)
    return branch.train(kind == "training"), waves((len(guess), WIDTHS.features), 2), maps, graph


@pytest.mark.parametrize(("name", "kind"), GOLDEN)
def test_a_branch_gives_what_the_published_one_does(name, kind):
    branch, objects, maps, graph = small_case(name, kind)
    reasoning = branch(objects, maps, graph)
    labels, pair_logits, class_logits = GOLDEN[name, kind]
    assert reasoning.labels.tolist() == labels
    logits = reasoning.score_pairs(torch.arange(len(graph.pairs)))
    assert_close(logits[[0, 7, 13, -1], 0], torch.tensor(pair_logits), atol=1e-3, rtol=0)
    if class_logits:
        assert_close(reasoning.object_logits[:5, 0], torch.tensor(class_logits), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", COUNTS)
def test_the_vg150_config_has_the_published_parameters(name, monkeypatch):
    for fill in "kaiming_uniform_", "uniform_", "xavier_normal_":  # Untouched memory costs nothing.
        monkeypatch.setattr(torch.nn.init, fill, lambda values, *_, **__: values)
    cfg = load_config(f"vg150/{name}.yaml")
    classes, predicates = (tuple(map(str, range(count))) for count in (150, 50))
    LabelSpace(classes, predicates, ("all",), (0,) * 50, (1,) * 150, (1,) * 50).write_to(cfg)
    pyramid = {f"p{level}": ShapeSpec(256, stride=2**level) for level in range(2, 6)}
    counts = Counter()
    for key, values in RelationHead(cfg, pyramid, 51).named_parameters():
        part = next(part for part in key.split(".") if part not in ("framework", "fine", "branch"))
        counts[part] += values.numel()
    # It stands in for the frozen detector's classifier, which is as large.
    assert counts.pop("first_guess") == 4096 * 151 + 151
    assert counts == SHARED | COUNTS[name]


def test_overlapping_boxes_take_different_classes_while_there_are_any():
    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 9], [0, 1, 10, 10], [20, 0, 30, 10]])
    chances = torch.tensor([[0.6, 0.3], [0.9, 0.1], [0.1, 0.2], [0.5, 0.4]])
    assert distinct_labels(boxes, chances, 0.5).tolist() == [1, 0, 1, 0]
    assert distinct_labels(boxes, chances, 0.95).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("relabel", [True, False])
@pytest.mark.parametrize("name", BASELINES)
def test_detections_are_classified_anew_and_given_objects_never(name, relabel):
    model = make_model(config_with(name, "Detections", **{BASELINES[name]: {"RELABEL": relabel}}))
    branch, inputs = model.eval().relation_head.fine.branch, make_input()
    classifier = getattr(branch, "decoder", branch).predictor.classes
    classifier.weight.data.zero_()
    classifier.bias.data = torch.tensor([0.1, 0.2, 0.6, 0.1]).log()
    detected = model([inputs])[0]["instances"]
    assert detected.pred_classes.tolist() == ([2] * 4 if relabel else [0, 1, 2, 0])
    assert_close(detected.scores, torch.full((4,), 0.6) if relabel else inputs["detections"].scores)
    assert model.inference(inputs, "predcls")["instances"].pred_classes.tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize("name", BASELINES)
def test_a_detection_of_the_wrong_class_is_taught_the_right_one(name):
    model, seen = make_model(config_with(name, "Detections", SAMPLER={"APPEND_GT": False})), []
    model.relation_head.fine.branch.register_forward_pre_hook(lambda _, x: seen.append(x[2]))
    inputs = make_input()
    inputs["detections"].pred_classes = torch.ones(4, dtype=torch.int64)
    backward(model, [inputs])
    order = seen[0].field("gt_index").argsort()
    assert seen[0].field("gt_labels")[order].tolist() == [0, 1, 2, 0]
    scores, zeros = inputs["detections"].scores, torch.zeros(4)
    guess = torch.stack([zeros, scores, zeros, 1 - scores], 1)
    assert_close(seen[0].class_probabilities[order], guess)


def test_class_vectors_start_from_a_glove_file(tmp_path, caplog):
    (path := tmp_path / "glove.txt").write_text("cat 1 2 3 4\nthe 9 9 9 9\nbowler 5 6 7 8\n")
    cfg = config_with("NeuralMotifs", CLASS_VECTORS=str(path))
    names = LABELS.settings() | {"OBJECTS": [*VOCABULARY.objects[:2], "Bowler hat"]}
    model = make_model(cfg, LabelSpace.from_settings(names))
    fine, coarse = model.relation_head.fine.branch, model.relation_head.coarse.branch
    for table in fine.guess_vectors, fine.decoder.label_vectors, coarse.label_vectors:
        assert table.weight[[0, 2]].tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]
    assert "starting at random: 'mat'" in caplog.text
    save_model(tmp_path / "model.safetensors", model, cfg)
    assert b"glove" not in (tmp_path / "model.safetensors").read_bytes()
    cfg.MODEL.ROI_RELATION_HEAD.NEURAL_MOTIFS.EMBED_DIM = 6
    with pytest.raises(InputError, match=r"vectors of 4 channels.*EMBED_DIM is 6"):
        make_model(cfg)


def test_a_region_is_pooled_from_every_level_and_an_object_from_one():
    shapes = {"p2": ShapeSpec(3, stride=4), "p3": ShapeSpec(3, stride=8)}
    maps = {"p2": torch.randn(1, 3, 12, 16), "p3": torch.randn(1, 3, 6, 8)}
    pooler, boxes = Pooler(shapes, list(maps), 2, 2, all_levels=True), torch.tensor(BOXES).float()
    levels = [
        roi_align(maps[name], [boxes], 2, 1 / shape.stride, 2, aligned=True).flatten(2).mT
        for name, shape in shapes.items()
    ]
    features = Features(maps, [(48, 64)])
    assert_close(pooler(features, [boxes], are_regions=True), torch.cat(levels, 2))
    assert_close(pooler(features, [boxes]), levels[0])


def test_the_frequency_bias_can_count_overlapping_relations_only():
    graphs = [  # Only the first two boxes overlap.
        SceneGraph.build(VOCABULARY, "a", BOXES[:3], [0, 1, 2], [(0, 1, 0), (0, 2, 1)]),
        SceneGraph.build(VOCABULARY, "b", BOXES[:3], [0, 1, 2], [(2, 0, 3)]),
    ]
    counts = count_frequencies(graphs, VOCABULARY, overlapping_only=True)
    counts[..., -1] -= 1
    assert counts.nonzero().tolist() == [[0, 1, 0], [0, 1, 4], [1, 0, 4]]
    assert counts.sum() == 3


@pytest.mark.parametrize(("setting", "decay"), [(None, 0.01), (0.0, 0.0)])
def test_the_frequency_bias_can_be_spared_weight_decay(setting, decay):
    cfg = config_with("NeuralMotifs", CUES={"FREQUENCY_BIAS": True})
    cfg.SOLVER.update(WEIGHT_DECAY=0.01, WEIGHT_DECAY_FREQUENCY_BIAS=setting, WEIGHT_DECAY_BIAS=0.0)
    groups = build_optimizer(cfg, model := make_model(cfg)).param_groups
    decays = {values: group["weight_decay"] for group in groups for values in group["params"]}
    assert decays[model.relation_head.fine.bias.table] == decay
    assert decays[model.relation_head.fine.branch.gate.weight] == 0.01
