"""The frozen detector and ViT, with tiny stand-ins."""

import copy
import multiprocessing
import os
import sys
import time

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from hier_sgg import InputError
from hier_sgg.modeling import DetrBackbone
from hier_sgg.modeling.backbones import frozen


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


@pytest.fixture(scope="module")
def names(tiny_hub):
    return tiny_hub["MODEL.DETR.NAME"], tiny_hub["MODEL.DETR.VIT"], 64


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("HIER_SGG_CACHE", str(tmp_path))
    return tmp_path / "networks"


def photos(count=1, size=(70, 130)):
    coarse = torch.rand(count, 3, 9, 9, generator=torch.Generator().manual_seed(0))
    return F.interpolate(coarse, size, mode="bilinear")


def outputs(backbone, images):
    return *backbone.detect(images), backbone(images, ["vit"])["vit"]


def test_int8_is_near_float32_and_later_starts_repeat_it_from_the_cache(names, cache, monkeypatch):
    random_state = torch.get_rng_state()
    first = outputs(DetrBackbone(*names, "auto"), photos())
    assert torch.equal(torch.get_rng_state(), random_state)
    for rounded, true in zip(first, outputs(DetrBackbone(*names), photos()), strict=True):
        assert 1e-5 < (rounded - true).norm() / true.norm() < 0.1

    for library in "transformers", "timm":
        monkeypatch.setitem(sys.modules, library, None)
    later = DetrBackbone(*names, "auto")
    assert_close(outputs(later, photos()), first, atol=0, rtol=0)
    among_others = outputs(copy.deepcopy(later), torch.cat([photos(), 0.1 * photos()]))
    assert_close([x[:1] for x in among_others], first, atol=0, rtol=0)


def test_a_damaged_or_unwritable_cache_changes_nothing(names, cache, monkeypatch, caplog):
    def vit_map():
        return DetrBackbone("", *names[1:], "auto")(photos())["vit"]

    first, sizes = vit_map(), {path: path.stat().st_size for path in cache.glob("*.*n*")}
    assert len(sizes) >= 2
    for path, size in sizes.items():
        path.write_bytes(path.read_bytes()[: size // 2])
    assert torch.equal(vit_map(), first)
    assert {path: path.stat().st_size for path in sizes} == sizes

    (cache / "a file").touch()
    monkeypatch.setenv("HIER_SGG_CACHE", str(cache / "a file"))
    assert torch.equal(vit_map(), first)
    assert "Set HIER_SGG_CACHE" in caplog.text


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_of_processes_that_start_at_once_one_fills_the_cache(cache):
    def make():
        (cache / f"made by {os.getpid()}").touch()
        time.sleep(0.3)
        return b"7"

    def start():
        assert frozen._cached("number", make, int) == 7

    processes = [multiprocessing.get_context("fork").Process(target=start) for _ in range(3)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 3
    assert len(list(cache.glob("made by *"))) == 1


@pytest.mark.parametrize("next_best", ["float32", "bfloat16"])
def test_a_network_that_int8_would_spoil_stays_in_floats(next_best, names, cache, monkeypatch):
    has_bfloat16 = next_best == "bfloat16"
    monkeypatch.setattr("hier_sgg.modeling.precision.has_native_bfloat16", lambda _: has_bfloat16)
    monkeypatch.setattr("hier_sgg.modeling.backbones.quantization.MOST_ERROR", 1e-6)
    plain, chosen = (DetrBackbone("", *names[1:], x)(photos()) for x in (next_best, "auto"))
    assert_close(chosen, plain, atol=0, rtol=0)


def test_the_detector_is_not_loaded_for_the_vits_map(names, monkeypatch):
    DetrBackbone(*names)
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert list(DetrBackbone(*names)(photos(), ["vit"])) == ["vit"]
