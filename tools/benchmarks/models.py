"""Training and inference for each framework and task, the shipped small configs, and context."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from importlib import import_module, resources
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.utils.events import EventStorage

from hier_sgg.annotations import read_image
from hier_sgg.config import load_config
from hier_sgg.data import LabelSpace, SceneGraphMapper, build_train_loader, to_candidates
from hier_sgg.metrics import TASKS, rank_triplets
from hier_sgg.modeling.frameworks import FRAMEWORK_REGISTRY
from hier_sgg.structures import SceneGraph
from hier_sgg.training import Trainer

from .flops import count_gflops
from .inputs import Bench
from .measure import Cost, Job, once, repeated

for _name in "timm", "torch._dynamo":  # Or each job's process would spend seconds on them.
    import_module(_name)

BASE_CONFIG, CONTEXT_CONFIG = "small/fnet_hgfl_hgm.yaml", "study/baseline.yaml"
HEAD = "MODEL.ROI_RELATION_HEAD"
CONTEXTS = ("none", "rn", "supervised", "kmeans", "soft")
_NO_REGIONS = {"REGION_CONVS": 0, "FUSION": "none", "HGFL": False}
NEEDS = {  # The head's settings, for the frameworks that refuse those of the base config.
    "Frequency": _NO_REGIONS | {"PARENT_FIRST": False, "CUES": {"FREQUENCY_BIAS": True}},
    "Light": _NO_REGIONS,
}


def start_trainer(bench: Bench, config: str, data: Path | str, settings: dict[str, Any]) -> Trainer:
    """A trainer on `data`, whose timm backbone is not downloaded. `--set` has the last word."""
    defaults = {
        "DATASETS.TRAIN": str(data),
        "DATASETS.VAL": (),
        "DATASETS.VAL_FRACTION": 0,
        "DATASETS.TEST": (),
        "MODEL.TIMM.PRETRAINED": False,
        "OUTPUT_DIR": str(bench.folder / "run"),
    }
    trainer = Trainer(
        load_config(config, [*chain(*(defaults | settings).items()), *bench.settings])
    )
    trainer.resume_or_load(False)
    return trainer


def gpu_memory() -> dict[str, float]:
    used = torch.cuda.is_initialized()
    return {"GPU peak, GiB": torch.cuda.max_memory_allocated() / 2**30} if used else {}


def models(bench: Bench) -> Iterator[Job]:
    def trainer_for(framework: str, task: str, objects: int) -> Trainer:
        settings = {
            HEAD: NEEDS.get(framework, {}),
            f"{HEAD}.FRAMEWORK": framework,
            f"{HEAD}.TASK": task,
            f"{HEAD}.OBJECT_NMS_THRESH": 1,  # So that SGDet has as many objects as the others.
            "MODEL.RPN.POST_NMS_TOPK_TRAIN": objects,
            "MODEL.RPN.POST_NMS_TOPK_TEST": objects,
            "INPUT.RANDOM_FLIP": "none",
            "SOLVER.IMS_PER_BATCH": 1,
            "DATALOADER.NUM_WORKERS": 0,
        }
        config = bench.config_file or BASE_CONFIG
        return start_trainer(bench, config, bench.dataset(1, objects), settings)

    def train(framework: str, task: str, objects: int) -> Cost:
        trainer = trainer_for(framework, task, objects)
        with EventStorage() as trainer.storage:
            return repeated(partial(_steps, trainer, 1))

    def infer(framework: str, task: str, objects: int) -> Cost:
        trainer = trainer_for(framework, task, objects)
        model, data = trainer.network.eval(), trainer.splits.train
        mapper, photo = SceneGraphMapper(trainer.cfg, False), read_image(data.image_path(0))
        names = LabelSpace.of(trainer.cfg).vocabulary

        def call() -> None:
            (output,) = model([mapper.prepare(photo, data[0])])
            rank_triplets(to_candidates(output, names, ""), top_k=100)

        cost = repeated(call)
        cost.gflops = count_gflops(call)
        return cost

    frameworks = [name for name, _ in FRAMEWORK_REGISTRY]
    for verb, measure in ("inference", infer), ("training", train):
        for framework, task in product(frameworks, TASKS):
            name = f"{framework}, {task}, {verb}"
            yield Job(name, partial(measure, framework, task), bench.objects, "objects")


def training(bench: Bench) -> Iterator[Job]:
    images, steps = (2, 2) if bench.smoke else (16, 20)

    def step(config: str, _: int, settings: dict[str, Any] | None = None) -> Cost:
        trainer = start_trainer(bench, config, bench.dataset(images, 10), settings or {})
        batch = trainer.cfg.SOLVER.IMS_PER_BATCH
        with EventStorage() as trainer.storage:
            first = once(partial(_steps, trainer, 1))
            _steps(trainer, 1 if bench.smoke else 7 * images // batch)  # Fills any feature cache.
            cost = once(partial(_steps, trainer, steps))
        waited = sum(x for x, _ in trainer.storage.history("data_time").values()[-steps:])
        facts = {
            "images/s": batch * steps / cost.seconds,
            "waiting for data, %": 100 * waited / cost.seconds,
            "first step, s": first.seconds,
        } | gpu_memory()
        return Cost(cost.seconds / steps, cost.cpu_seconds / steps, cost.peak_mib, facts=facts)

    def load(config: str, count: int) -> Cost:
        trainer = start_trainer(bench, config, bench.dataset(count, 10), {})
        loader = build_train_loader(trainer.cfg)
        next(loader)  # Starts the workers.
        batch = trainer.cfg.SOLVER.IMS_PER_BATCH
        batches = -(-count // batch)
        cost = once(partial(deque, islice(loader, batches), maxlen=0))
        cost.facts["images/s"] = batch * batches / cost.seconds
        return cost

    shipped = Path(str(resources.files("hier_sgg.configs")), "small").glob("*.yaml")
    small = sorted(f"small/{path.name}" for path in shipped)
    for config in [bench.config_file] if bench.config_file else small:
        yield Job(f"{config}, a step", partial(step, config))
        yield Job(f"{config}, the loader alone", partial(load, config), bench.images(500), "images")

    def on_detections(_: int) -> Cost:
        detections = {"DATASETS.DETECTIONS": [str(bench.dataset(images, 10))]}
        return step("bases/layout.yaml", _, detections | {f"{HEAD}.TASK": "sgdet"})

    yield Job("A step on saved detections", on_detections)
    if bench.may_download:
        tune = partial(
            step, "small/fast.yaml", settings={"MODEL.WEIGHTS": bench.weights or "default"}
        )
        yield Job("A step of fine-tuning", tune)


def _steps(trainer: Trainer, count: int) -> None:
    for _ in range(count):
        trainer.run_step()
        trainer.iter += 1


def context(bench: Bench) -> Iterator[Job]:
    def measure(kind: str, objects: int) -> Cost:
        data = bench.annotations[0] if bench.annotations else bench.dataset(50, 10, photos=False)
        trainer = start_trainer(bench, CONTEXT_CONFIG, data, {f"{HEAD}.CONTEXT.KIND": kind})
        model, train, seen = trainer.network.eval(), trainer.splits.train, []
        rows = np.random.default_rng(0).integers(len(train.labels()), size=objects)
        graph = SceneGraph.build(train.vocabulary, "", train.boxes()[rows], train.labels()[rows])
        inputs = SceneGraphMapper(trainer.cfg, False).prepare(None, graph)
        if kind == "none":
            return repeated(partial(model.inference, inputs))
        module = model.get_submodule("relation_head.context")
        module.register_forward_pre_hook(lambda _, arguments: seen.append(arguments))
        cost = repeated(partial(model.inference, inputs))
        with torch.no_grad():
            cost.facts["context alone, ms"] = 1000 * repeated(partial(module, *seen[-1])).seconds
        return cost

    sizes = bench.objects if bench.smoke else (20, 50, 100, 300)
    for kind in CONTEXTS:
        yield Job(f"`{kind}`", partial(measure, kind), sizes, "objects")
