"""One config's inference, stage by stage.

An untrained RPN proposes nothing like a trained one, and the number of regions depends on that.
So without MODEL.WEIGHTS the RPN runs, but jittered copies of the annotated boxes go on.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean
from typing import Any

import torch
from detectron2.structures import Boxes, Instances
from torchvision.ops import nms

from hier_sgg.data import build_test_loader, load_dataset, to_candidates
from hier_sgg.metrics import rank_triplets

from .inputs import Bench
from .measure import Cost, Job, now, once, peak_mib
from .models import BASE_CONFIG, gpu_memory, start_trainer

STAGES = {
    "backbone": "backbone.forward",
    "RPN": "source.proposal_generator.forward",
    "ROIAlign": "relation_head.pooler.forward",
    "object encoder": "relation_head.framework.encoder.forward",
    "pairs and regions": "relation_head.framework.propose",
    "fine stack": "relation_head.regions.fine.forward",
    "coarse stack": "relation_head.regions.coarse.forward",
    "fusion (HGM)": "relation_head.regions.fusion.forward",
    "message passing": "relation_head.fine.branch.forward",
    "scoring pairs": "decoder.forward",
}


def stages(bench: Bench) -> Iterator[Job]:
    config = bench.config_file or BASE_CONFIG
    sizes = bench.images(100)[:1]
    yield Job(f"{config}, the mean image", partial(_time_stages, bench, config), sizes, "images")


def _time_stages(bench: Bench, config: str, images: int) -> Cost:
    data = bench.dataset(images + 1, 10)
    trainer = start_trainer(bench, config, data, {"DATASETS.TEST": str(data)})
    cfg, model = trainer.cfg, trainer.network.eval()
    totals: dict[str, float] = defaultdict(float)
    last: dict[str, Any] = {}

    def timed(stage: str, function: Callable) -> Callable:
        def call(*args: Any, **kwargs: Any) -> Any:
            start, last[stage] = now(), function(*args, **kwargs)
            totals[f"{stage}, ms"] += 1000 * (now() - start)
            return last.get(f"instead of {stage}", last[stage])

        return call

    modules = dict(model.named_modules())
    for stage, path in STAGES.items():
        name, _, method = path.rpartition(".")
        if name in modules:
            setattr(modules[name], method, timed(stage, getattr(modules[name], method)))
    rank = timed("ranking, triplet NMS", rank_triplets)

    def infer(inputs: dict[str, Any]) -> None:
        candidates = to_candidates(model([inputs])[0], model.labels.vocabulary, "")
        rank(candidates, top_k=100, predicates_per_pair=10, nms=0.4)
        totals["regions"] += last["pairs and regions"][0].region_counts[0]
        totals["pairs"] += len(candidates.pairs)

    dataset = load_dataset(cfg.DATASETS.TEST[0])
    costs: list[Cost] = []
    annotated = dataset.subset(dataset.counts()[:, 0] > 0)
    for (inputs,) in build_test_loader(cfg, annotated[: images + 1]):
        last.clear()
        if len(costs) == 1:  # The first image warms up.
            totals.clear()
        if not cfg.MODEL.WEIGHTS:
            proposals = _jittered_proposals(inputs["instances"], cfg.MODEL.RPN.POST_NMS_TOPK_TEST)
            last["instead of RPN"] = [proposals.to(model.device)], {}
        costs.append(once(partial(infer, inputs)))
    costs = costs[1:]
    facts = {name: total / len(costs) for name, total in totals.items()} | gpu_memory()
    seconds, cpu_seconds = mean(c.seconds for c in costs), mean(c.cpu_seconds for c in costs)
    return Cost(seconds, cpu_seconds, peak_mib(), facts=facts)


def _jittered_proposals(truth: Instances, count: int) -> Instances:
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
