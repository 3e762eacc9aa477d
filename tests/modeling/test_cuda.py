"""CPU and CUDA agree, and mixed precision trains. These need a GPU."""

import copy
from pathlib import Path

import pytest
import torch
from tests.helpers import (
    WITH_REGIONS,
    awkward_inputs,
    backward,
    make_input,
    make_model,
    narrow_config,
)
from tests.modeling.test_model import EVERYTHING, check_trains_and_predicts
from torch.testing import assert_close

from hier_sgg import SceneGraphPredictor, training

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def both(monkeypatch):
    """Builds one model on each device, in true float32."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)

    def both(cfg):
        model = make_model(cfg)
        return model, copy.deepcopy(model).cuda()

    return both


def as_table(output):
    relations, count = output["relations"].to("cpu"), len(output["instances"])
    table = torch.zeros(count, count, relations.values.shape[1])
    table[tuple(relations.pairs.T)] = relations.values
    return table, output["instances"].pred_boxes.tensor.cpu(), output["instances"].scores.cpu()


@pytest.mark.parametrize("task", ["sgdet", "sgcls", "predcls"])
@pytest.mark.parametrize("framework", WITH_REGIONS)
def test_predictions_agree(framework, task, both):
    models = both(narrow_config(FRAMEWORK=framework, TASK=task, **EVERYTHING))
    if task == "sgdet":  # An untrained RPN's scores all but tie.
        for model in models:
            model.source.proposal_generator.rpn_head.objectness_logits.weight.data *= 1000
    on_cpu, on_gpu = (as_table(model.eval()([make_input()])[0]) for model in models)
    assert on_cpu[0].any()
    assert_close(on_gpu, on_cpu, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("framework", [*WITH_REGIONS, "layout"])
def test_losses_and_gradients_agree(framework, both, monkeypatch):
    monkeypatch.setattr(torch, "randperm", lambda n, **_: torch.arange(n))
    if framework == "layout":
        cfg = narrow_config(path="layout/best.yaml", DROPOUT=0.0, CUES={"DROPOUT": 0.0})
    else:
        cfg = narrow_config(FRAMEWORK=framework, TASK="sgcls", **EVERYTHING)
    results = []
    for model in both(cfg):
        losses = backward(model, [make_input(), make_input(3, [(1, 2, 2)], seed=1)])
        gradients = {name: p.grad for name, p in model.named_parameters()}
        statistics = {name: x for name, x in model.named_buffers() if "running" in name}
        results.append((losses, gradients, statistics))
    assert_close(results[1], results[0], atol=2e-4, rtol=2e-3, check_device=False)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("framework", WITH_REGIONS)
def test_awkward_images_under_autocast(framework, dtype):
    context = {"KIND": "kmeans", "CATEGORIES": 3}
    cfg = narrow_config(
        {"MODEL.DEVICE": "cuda"}, FRAMEWORK=framework, CONTEXT=context, **EVERYTHING
    )
    with torch.autocast("cuda", dtype, cache_enabled=False):
        check_trains_and_predicts(make_model(cfg), [[x] for x in awkward_inputs().values()])


@pytest.mark.parametrize("amp", [False, True], ids=["bfloat16", "float16"])
def test_a_run_on_the_gpu_learns_and_its_model_predicts_on_a_cpu(amp, scenes, tmp_path):
    settings = {
        "MODEL": {"DEVICE": "cuda", "PRECISION": "auto"},
        "DATASETS": {"TRAIN": scenes["train"], "TEST": scenes["test"]},
        "SOLVER": {"MAX_ITER": 150, "IMS_PER_BATCH": 2, "AMP.ENABLED": amp},
        "OUTPUT_DIR": str(tmp_path),
    }
    cfg = narrow_config(settings, CHANNELS=64, CUES={"CHANNELS": 128})
    assert training.train(cfg)[scenes["test"]]["vg150"]["R@50"] > 10
    image = Path(scenes["test"]).with_name("images") / "0000.png"
    assert len(SceneGraphPredictor(tmp_path, device="cpu", min_score=0)(image).pairs) > 0
