import pytest
from tests.helpers import narrow_config
from tests.training.runs import LAYOUT

from hier_sgg.config import flatten


@pytest.fixture
def config(scenes, tmp_path):
    """Makes the config of a run of a few steps, which by default reads no pixels."""

    def config(folder="run", settings=None, path=LAYOUT, **head):
        short = {
            "DATASETS": {"TRAIN": scenes["train"], "TEST": [], "VAL_FRACTION": 0.03},
            "INPUT": {"MIN_SIZE_TRAIN": [48, 64], "MIN_SIZE_TEST": 64},
            "MODEL": {"HIERARCHY.NUM_GROUPS": 0, "LAYOUT.CHANNELS": 8},
            "SOLVER": {"MAX_ITER": 8, "IMS_PER_BATCH": 2, "CHECKPOINT_PERIOD": 2},
            "TEST": {"EVAL_PERIOD": 0, "NUM_PICTURES": 0, "BEST_METRIC": "vg150/R@20"},
            "OUTPUT_DIR": str(tmp_path / folder),
        }
        return narrow_config(flatten(short) | flatten(settings or {}), path, **head)

    return config
