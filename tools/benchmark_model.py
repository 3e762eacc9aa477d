"""Time a config's inference stage by stage, and its training step.

    python tools/benchmark_model.py --config-file configs/paper/table2/vg_msdn_hgfl_hgm.yaml \\
        DATASETS.TRAIN PHOTOS DATASETS.TEST PHOTOS

An untrained RPN proposes nothing like a trained one, and the number of regions depends on that.
So without MODEL.WEIGHTS the RPN runs, but jittered copies of the annotated boxes go on.
"""

import argparse
import resource
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage
from torchvision.ops import nms

from hier_sgg.config import load_config
from hier_sgg.data import build_test_loader, load_dataset, to_candidates, vocabulary_of
from hier_sgg.engine import Trainer
from hier_sgg.metrics import rank_triplets

STAGES = {
    "backbone": "backbone.forward",
    "RPN": "proposal_generator.forward",
    "ROIAlign": "relation_head.pooler.forward",
    "object encoder": "relation_head.framework.encoder.forward",
    "pairs and regions": "relation_head.framework.propose",
    "fine stack": "relation_head.regions.fine.forward",
    "coarse stack": "relation_head.regions.coarse.forward",
    "fusion (HGM)": "relation_head.regions.fusion.forward",
    "message passing": "relation_head.fine.branch.forward",
    "scoring pairs": "relation_head.decoder.forward",
}


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def jittered_proposals(truth: Instances, count: int) -> Instances:
    """The best `count`, after NMS, of 1,500 copies of the annotated boxes and 500 random ones."""
    boxes = truth.gt_boxes.tensor[torch.randint(len(truth), (1500,))]
    boxes += 0.2 * torch.randn(1500, 4) * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
    centres, halves = torch.rand(500, 2), 0.2 * torch.rand(500, 2)
    corners = torch.stack([centres - halves, centres + halves], 1) * torch.tensor(
        truth.image_size[::-1]
    )
    found = Boxes(torch.cat([boxes, corners.flatten(1)]))
    found.clip(truth.image_size)
    found = found[found.nonempty(16)]
    logits = torch.randn(len(found))
    best = nms(found.tensor, logits, 0.6)[:count]
    return Instances(truth.image_size, proposal_boxes=found[best], objectness_logits=logits[best])


def time_inference(trainer: Trainer, images: int) -> None:
    cfg, model = trainer.cfg, trainer.network.eval()
    spent: dict[str, float] = defaultdict(float)
    last: dict[str, Any] = {}

    def timed(stage: str, function: Callable) -> Callable:
        def call(*args: Any) -> Any:
            start, last[stage] = now(), function(*args)
            spent[stage] += now() - start
            return last.get(f"instead of {stage}", last[stage])

        return call

    modules = dict(model.named_modules())
    for stage, path in STAGES.items():
        name, _, method = path.rpartition(".")
        if name in modules:
            setattr(modules[name], method, timed(stage, getattr(modules[name], method)))

    dataset, rounds, sizes = load_dataset(cfg.DATASETS.TEST[0]), [], []
    for (inputs,) in build_test_loader(
        cfg, dataset.subset(dataset.counts()[:, 0] > 0)[: images + 1]
    ):
        if not cfg.MODEL.WEIGHTS:
            proposals = jittered_proposals(inputs["instances"], cfg.MODEL.RPN.POST_NMS_TOPK_TEST)
            last["instead of RPN"] = [proposals.to(model.device)], {}
        spent.clear()
        start, output = now(), model([inputs])[0]
        candidates = to_candidates(output, vocabulary_of(cfg), "")
        timed(
            "ranking, triplet NMS",
            lambda x: rank_triplets(x, top_k=100, predicates_per_pair=10, nms=0.4),
        )(candidates)
        rounds.append({**spent, "whole": now() - start})
        sizes.append((last["pairs and regions"][0].region_counts[0], len(candidates.pairs)))
        last.clear()
    means = {stage: statistics.mean(x[stage] for x in rounds[1:]) for stage in rounds[0]}
    regions, pairs = map(statistics.mean, zip(*sizes[1:], strict=True))
    print(f"Mean of {len(rounds) - 1} images after one: {regions:.0f} regions, {pairs:.0f} pairs")
    for stage, seconds in means.items():
        print(f"  {stage:22}{1000 * seconds:9.1f} ms{100 * seconds / means['whole']:7.1f}%")


def time_training(trainer: Trainer, steps: int) -> None:
    seconds = []
    with EventStorage() as trainer.storage:
        for step in range(2 * steps):
            trainer.iter, start = step, now()
            trainer.run_step()
            seconds.append(now() - start)
    step_time, batch = statistics.mean(seconds[steps:]), trainer.cfg.SOLVER.IMS_PER_BATCH
    print(f"Mean of the last {steps} steps: {step_time:.3f} s, {batch / step_time:.2f} images/s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--config-file", required=True)
    parser.add_argument("--images", type=int, default=10, help="images to time inference on")
    parser.add_argument("--train-steps", type=int, default=0, help="time training instead")
    parser.add_argument("settings", nargs=argparse.REMAINDER, metavar="KEY VALUE")
    args = parser.parse_args()
    trainer = Trainer(load_config(args.config_file, args.settings))
    trainer.resume_or_load(False)
    if args.train_steps:
        time_training(trainer, args.train_steps)
    else:
        time_inference(trainer, args.images)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
    if torch.cuda.is_initialized():
        print(f"Peak memory on the GPU: {torch.cuda.max_memory_allocated() / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()
