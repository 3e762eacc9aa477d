import os
import subprocess
import sys

import pytest

from hier_sgg.threads import BRIEF_SPIN, limit_spinning

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux gets the setting")

IDLE_AFTER_WORK = """
import time, torch
torch.set_num_threads(2)
torch.ones(10**6).exp()
import hier_sgg
torch.ones(10**6).exp()
start = time.process_time()
time.sleep(0.3)
print(time.process_time() - start)
"""


def test_idle_threads_sleep_even_if_torch_came_first():
    plain = {k: v for k, v in os.environ.items() if k not in {"OMP_WAIT_POLICY", *BRIEF_SPIN}}
    printed = subprocess.check_output([sys.executable, "-c", IDLE_AFTER_WORK], env=plain)
    assert float(printed) < 0.05  # Seconds of CPU time. Spinning takes 0.2.


@pytest.mark.parametrize("own", [{"OMP_WAIT_POLICY": "ACTIVE"}, {"KMP_BLOCKTIME": "5"}])
def test_the_users_choice_stands(own, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(own))
    limit_spinning()
    assert os.environ == own
