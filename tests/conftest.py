import os
import signal
from itertools import chain
from pathlib import Path

import pytest

from hier_sgg.annotations.scenes import write_scenes
from hier_sgg.cli import main
from hier_sgg.errors import InputError
from hier_sgg.words import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, embed

ROOT = Path(__file__).resolve().parents[1]

# A shell's background jobs ignore Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HIER_SGG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real annotations and photos, which is not part of the repository."""
    folder = Path(os.environ.get("HIER_SGG_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs real data: set HIER_SGG_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Paths of small "train" and "test" sets of drawn scenes."""
    root = tmp_path_factory.mktemp("scenes")
    return {
        name: str(write_scenes(root / name, name, n)) for name, n in [("train", 100), ("test", 8)]
    }


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a text encoder with random weights and 32 channels, so nothing downloads."""
    from tests.words.tiny_encoder import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"))


def downloaded_encoder(name):
    try:
        embed([], name)
    except InputError as error:
        if "Hugging Face hub" not in str(error):
            raise
        pytest.skip(f"needs {name}: {error}")
    return name


@pytest.fixture(scope="session")
def real_encoder():
    """The name of the default text encoder. The test is skipped if it cannot be downloaded."""
    return downloaded_encoder(DEFAULT_ENCODER)


@pytest.fixture(scope="session")
def multilingual_encoder():
    return downloaded_encoder(MULTILINGUAL_ENCODER)


@pytest.fixture(scope="session")
def tiny_hub(tmp_path_factory, tiny_encoder):
    """Settings for a tiny DETR, ViT and text encoder with random weights, so nothing downloads."""
    from tests.modeling.tiny_hub import save_detector, save_vit

    root = tmp_path_factory.mktemp("hub")
    names = {"NAME": save_detector(root / "detr"), "VIT": save_vit(root / "vit"), "VIT_SIZE": 64}
    text = {"ENCODER": str(tiny_encoder), "ENCODER_CHANNELS": 32}
    return {f"MODEL.DETR.{key}": value for key, value in names.items()} | {
        f"MODEL.ROI_RELATION_HEAD.TEXT.{key}": value for key, value in text.items()
    }


@pytest.fixture(scope="session")
def fast_run(scenes, tiny_hub, tmp_path_factory):
    """The output folder of a short run of configs/small/fast.yaml."""
    folder = tmp_path_factory.mktemp("fast")
    settings = tiny_hub | {
        "DATASETS.TRAIN": scenes["train"],
        "DATASETS.TEST": scenes["test"],
        "DATASETS.LAYOUTS": scenes["train"],
        "INPUT.MIN_SIZE_TRAIN": 128,
        "INPUT.MIN_SIZE_TEST": 128,
        "DATALOADER.NUM_WORKERS": 0,
        "SOLVER.MAX_ITER": 200,
        "SOLVER.IMS_PER_BATCH": 2,
        "SOLVER.LAYOUTS_PER_BATCH": 4,
        "MODEL.ROI_RELATION_HEAD.TEXT.UNNAMED_RATE": 0.0,  # A random ViT tells no names.
        "TEST.NUM_PICTURES": 0,
        "MODEL.DEVICE": "cpu",
        "MODEL.PRECISION": "float32",
        "OUTPUT_DIR": folder,
    }
    arguments = map(str, chain(*settings.items()))
    assert main(["train", "--config-file", "small/fast.yaml", *arguments]) == 0
    return folder


@pytest.fixture(scope="session")
def trained_run(scenes, tmp_path_factory):
    """The output folder of a short SGDet run of the quickstart."""
    folder = tmp_path_factory.mktemp("run")
    settings = {
        "DATASETS.TRAIN": scenes["train"],
        "DATASETS.TEST": scenes["test"],
        "SOLVER.MAX_ITER": "160",
        "SOLVER.IMS_PER_BATCH": "2",
        "TEST.EVAL_PERIOD": "80",
        "TEST.NUM_PICTURES": "3",
        "MODEL.DEVICE": "cpu",
        "OUTPUT_DIR": str(folder),
    }
    assert main(["train", "--config-file", "quickstart.yaml", *chain(*settings.items())]) == 0
    return folder
