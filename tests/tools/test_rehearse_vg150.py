import subprocess
import sys
from pathlib import Path

import pytest
from tests.conftest import ROOT

NARROW = """
    MODEL.RESNETS.RES2_OUT_CHANNELS 8  MODEL.RESNETS.WIDTH_PER_GROUP 2  MODEL.FPN.OUT_CHANNELS 8
    MODEL.ROI_BOX_HEAD.FC_DIM 8  MODEL.RPN.POST_NMS_TOPK_TEST 20  MODEL.ROI_RELATION_HEAD.CHANNELS 4
    MODEL.ROI_RELATION_HEAD.NEURAL_MOTIFS.FC_DIM 8  MODEL.ROI_RELATION_HEAD.NEURAL_MOTIFS.DIM 8
    INPUT.MIN_SIZE_TRAIN [64]  INPUT.MIN_SIZE_TEST 64
    TEST.DETECTIONS_PER_IMAGE 12  TEST.NUM_PICTURES 0
"""


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="it reads Linux's /proc")
def test_the_published_recipe_runs_from_the_hdf5_file_to_the_final_table():
    line = [sys.executable, ROOT / "tools/rehearse_vg150.py", "--share", "0.002", *NARROW.split()]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("sgdet on vg150_test") == 2
    phases = [row.split(" | ") for row in done.stdout.partition("---:|\n")[2].splitlines()]
    assert len(phases) == 8
    assert all(float(peak.removesuffix(" |")) > 0 for _, _, peak in phases)
    assert phases[-1][0].endswith(f"for {round(0.002 * 26_446)} images")
