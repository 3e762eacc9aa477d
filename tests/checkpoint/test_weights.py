import os
import pickle

import pytest
import safetensors.torch
import torch
from detectron2.modeling import build_model
from tests.helpers import DATA, backward, make_input, make_model, narrow_config
from torch.testing import assert_close

from hier_sgg.checkpoint.model_file import read_model_info, save_model
from hier_sgg.checkpoint.weights import Weights
from hier_sgg.errors import InputError


@pytest.fixture
def saved(tmp_path):
    cfg = narrow_config({"MODEL.HIERARCHY.FILE": "/home/me/groups.json", "OUTPUT_DIR": "/home/me"})
    save_model(tmp_path / "a.safetensors", make_model(cfg), cfg)
    return tmp_path / "a.safetensors"


def test_the_model_file_carries_the_data_and_no_path(saved):
    assert dict(read_model_info(saved).cfg.MODEL.DATA).items() >= DATA.items()
    assert b"/home/me" not in saved.read_bytes()


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"CHANNELS": 24}, r"has relation_head.* in shape \(16, .* needs \(24, "),
        ({"FNET": {"BLOCKS": 2}}, "has no relation_head.fine.branch.blocks.1"),
        ({"FUSION": "none"}, "which has no relation_head.regions.fusion"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_name(saved, head, message):
    with pytest.raises(InputError, match=message):
        Weights.read(str(saved)).load_into(make_model(narrow_config(**head)), complete=True)


@pytest.mark.parametrize(("suffix", "dump"), [(".pkl", pickle.dump), (".pth", torch.save)])
def test_a_pickle_that_is_cut_off_is_refused_by_name(tmp_path, suffix, dump):
    path = tmp_path / f"a{suffix}"
    with path.open("wb") as file:
        dump({"model": {"x": [1.0] * 500}}, file)
    assert Weights.read(str(path)).tensors["x"].sum() == 500
    whole = path.read_bytes()
    for length in (0, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"a{suffix} is damaged"):
            Weights.read(str(path))


def test_files_that_are_cut_off_foreign_or_newer_are_refused(saved):
    saved.write_bytes(saved.read_bytes()[:-5])
    with pytest.raises(InputError, match=r"a\.safetensors cannot be read"):
        Weights.read(str(saved))
    for metadata, message in [({}, "not a hier_sgg model"), ({"format_version": "99"}, "newer")]:
        safetensors.torch.save_file({"a": torch.ones(1)}, saved, metadata)
        with pytest.raises(InputError, match=message):
            Weights.read(str(saved))


@pytest.mark.parametrize(("suffix", "dump"), [(".pkl", pickle.dump), (".pth", torch.save)])
def test_weights_cannot_run_code(tmp_path, suffix, dump):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with (tmp_path / f"a{suffix}").open("wb") as file:
        dump({"model": {"x": MakesAFolder()}}, file)
    with pytest.raises(InputError, match="not plain weights"):
        Weights.read(str(tmp_path / f"a{suffix}"))
    assert not (tmp_path / "ran").exists()


C4 = {
    "MODEL.BACKBONE.NAME": "build_resnet_backbone",
    "MODEL.RESNETS.OUT_FEATURES": ["res4"],
    "MODEL.ANCHOR_GENERATOR.SIZES": [[16, 32]],
    "MODEL.RPN.IN_FEATURES": ["res4"],
    "MODEL.ROI_HEADS": {"NAME": "Res5ROIHeads", "IN_FEATURES": ["res4"]},
    "MODEL.ROI_RELATION_HEAD.IN_FEATURES": ["res4"],
}


@pytest.mark.parametrize("layout", [C4, {}], ids=["C4", "FPN"])
def test_detectron2s_faster_rcnn_weights_give_its_own_detections(layout, tmp_path):
    widths = {"STEM_OUT_CHANNELS": 8, "RES2_OUT_CHANNELS": 8, "WIDTH_PER_GROUP": 2, "NORM": "BN"}
    model = {
        "RESNETS": widths,
        "FPN.OUT_CHANNELS": 8,
        "ROI_BOX_HEAD.FC_DIM": 8,
        "PIXEL_STD": [9e3] * 3,
    }
    cfg = narrow_config({"MODEL": model, **layout}, "vg150/fnet_hgfl_hgm.yaml")
    ours = make_model(cfg)
    cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.ROI_HEADS.NUM_CLASSES = "GeneralizedRCNN", 3
    torch.manual_seed(5)
    theirs = build_model(cfg).eval()
    arrays = {name: values.numpy() for name, values in theirs.state_dict().items()}
    (tmp_path / "zoo.pkl").write_bytes(pickle.dumps({"model": arrays, "__author__": "x"}, 2))

    Weights.read(str(tmp_path / "zoo.pkl")).load_into(ours, complete=False)
    assert all(loss.isfinite() for loss in backward(ours, [make_input()]).values())
    with torch.no_grad():
        found, wanted = (x.eval()([make_input()])[0]["instances"] for x in (ours, theirs))
    assert len(found) > 5
    assert_close(found.pred_boxes.tensor, wanted.pred_boxes.tensor, atol=1e-3, rtol=0)
    assert_close((found.scores, found.pred_classes), (wanted.scores, wanted.pred_classes))
