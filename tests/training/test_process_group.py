from datetime import timedelta
from importlib import import_module
from unittest.mock import Mock

launch = import_module("hier_sgg.training.launch")


def test_processes_wait_for_each_other_as_long_as_in_detectron2(monkeypatch):
    """NCCL's own 10 minutes can be over before the main process has validated."""
    monkeypatch.setattr(launch, "dist", dist := Mock(**{"new_subgroups.return_value": (0, 0)}))
    monkeypatch.setattr(launch, "comm", Mock())
    monkeypatch.setattr(launch.torch.cuda, "set_device", Mock())
    launch._join(0, launch._Cluster("unused", 2, 1, 0, on_gpu=True), Mock())
    backend, _, timeout, *_ = dist.init_process_group.call_args.args
    assert (backend, timeout) == ("nccl", timedelta(minutes=30))
    assert dist.new_subgroups.call_args.kwargs["timeout"] == timeout
