import pytest
import torch
from tests.helpers import backward, make_input, make_model, narrow_config
from torch.testing import assert_close

from hier_sgg.errors import InputError
from hier_sgg.modeling import TimmBackbone
from hier_sgg.modeling.backbones.feature_cache import FeatureCache


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HIER_SGG_CACHE", str(tmp_path))


def test_vgg16_ends_at_conv5_3_and_freezes_four_convolutions():
    backbone = TimmBackbone("vgg16.tv_in1k", [4], download=False, freeze_at=2)
    assert [p.requires_grad for p in backbone.parameters()] == [False] * 8 + [True] * 18
    maps = backbone(torch.randn(1, 3, 64, 96))["stage4"]
    assert maps.shape == (1, 512, 4, 6)
    assert maps.min() == 0


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("test_convnext", 2),
        ("test_efficientnet", 3),
        ("test_vit", 2),
        ("swin_tiny_patch4_window7_224", 0),
    ],
)
def test_any_timm_model_gives_maps_of_its_declared_shape(name, index):
    backbone = TimmBackbone(name, [index], pretrained=False)
    ((feature, shape),) = backbone.output_shape().items()
    maps = backbone(torch.randn(2, 3, 64, 96))[feature]
    assert maps.shape == (2, shape.channels, 64 // shape.stride, 96 // shape.stride)
    maps.sum().backward()
    assert all(p.grad is not None for p in backbone.parameters() if p.requires_grad)


def test_a_mistyped_model_suggests_the_near_one():
    with pytest.raises(InputError, match="Did you mean 'resnet18'"):
        TimmBackbone("resnet_18", [3])


def frozen_model(**backbone):
    model = make_model(
        narrow_config({"MODEL.BACKBONE": {"FROZEN": True, **backbone}}, TASK="predcls")
    )
    calls = []
    model.backbone.register_forward_hook(lambda *_: calls.append(1))
    return model, calls


def seeded_losses(model):
    torch.manual_seed(0)
    return backward(model, [make_input(), make_input(size=(56, 64), seed=1)])


def test_a_frozen_backbone_runs_once_for_each_image_and_again_for_new_weights(tmp_path):
    wanted = seeded_losses(frozen_model(CACHE_GIB=0)[0])
    assert not list(tmp_path.rglob("*.safetensors"))
    assert_close(seeded_losses(frozen_model()[0]), wanted)
    model, calls = frozen_model()
    assert_close(seeded_losses(model), wanted)
    assert calls == []

    model.load_state_dict(
        {name: x * 2 if "conv1" in name else x for name, x in model.state_dict().items()}
    )
    assert seeded_losses(model)["loss_object"] != wanted["loss_object"]
    assert len(calls) == 2


def test_a_damaged_entry_is_computed_again(tmp_path):
    model, calls = frozen_model()
    wanted = seeded_losses(model)
    entry = next(tmp_path.rglob("*.safetensors"))
    entry.write_bytes(entry.read_bytes()[:-9])
    assert_close(seeded_losses(model), wanted)
    assert len(calls) == 3


def test_the_cache_stays_under_its_cap_at_the_cost_of_other_backbones(tmp_path):
    for key in ("old", "new"):
        cache = FeatureCache(key, 14_000)
        for image in torch.arange(5):
            cache.get(image, lambda: ({"x": torch.ones(1, 10, 10, 10)}, {}), torch.device("cpu"))
        assert [path.parent.name for path in tmp_path.rglob("*.safetensors")] == [key] * 3
