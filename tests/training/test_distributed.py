"""Two gloo processes against one process on the joined batch."""

import os

import torch
import torch.distributed as dist
from tests.helpers import backward, make_input, make_model, narrow_config
from tests.training.processes import ENVIRONMENT
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

from hier_sgg.training.launch import leave_process_group

# The second rank has fewer regions than the first, and then none.
BATCHES = [[make_input(), make_input(2, [(1, 0, 2)], seed=1)], [make_input(), make_input(0, ())]]


def model():
    norms = {"NORM": "SyncBN", "OBJECT_NORM": "SyncBN"}
    frozen = {"MODEL.BACKBONE": {"FROZEN": True, "CACHE_GIB": 0}}
    return make_model(narrow_config(frozen, TASK="predcls", FRAMEWORK="MSDN", **norms))


def gradients(network, batch):
    backward(network, batch)
    return [p.grad.clone() for p in network.parameters() if p.requires_grad]


def work(rank, folder):
    os.environ.update(ENVIRONMENT)
    dist.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    network = DistributedDataParallel(model(), broadcast_buffers=False)
    torch.save([gradients(network, [batch[rank]]) for batch in BATCHES], folder / f"{rank}.pth")
    del network
    leave_process_group()


def test_gradients_equal_those_of_the_joined_batch(tmp_path):
    torch.multiprocessing.start_processes(work, (tmp_path,), nprocs=2, start_method="forkserver")
    wanted = [gradients(model(), batch) for batch in BATCHES]
    for rank in range(2):
        assert_close(torch.load(tmp_path / f"{rank}.pth"), wanted, atol=1e-4, rtol=1e-3)
