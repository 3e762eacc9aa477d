"""The frozen detector and ViT, with tiny stand-ins."""

import sys

import pytest
import torch
from torch.testing import assert_close

from hier_sgg import InputError
from hier_sgg.modeling import DetrBackbone


def test_the_vit_alone_needs_no_transformers(tiny_hub, monkeypatch):
    name, vit, image = (
        tiny_hub["MODEL.DETR.NAME"],
        tiny_hub["MODEL.DETR.VIT"],
        torch.rand(1, 3, 50, 70),
    )
    beside_detr = DetrBackbone(name, vit, 64)(image)["vit"]
    monkeypatch.setitem(sys.modules, "transformers", None)
    alone = DetrBackbone("", vit, 64)
    assert (list(alone.output_shape()), alone.class_names) == (["vit"], [])
    assert_close(alone(image), {"vit": beside_detr})
    assert [x.shape for x in alone.detect(image)[1:]] == [(1, 0, 4), (1, 0, 0)]
    with pytest.raises(InputError, match="cannot both be empty"):
        DetrBackbone("", "")


def test_a_detector_of_one_size_gives_its_map_in_the_images_shape(tiny_hub):
    name = tiny_hub["MODEL.DETR.NAME"]
    maps, boxes, _ = DetrBackbone(name, size=64).detect(torch.ones(1, 3, 70, 130))
    assert maps.shape[2:] == (3, 5)
    assert_close(boxes, DetrBackbone(name).detect(torch.ones(1, 3, 64, 64))[1])
