"""The samplers against their formulas, and runs with them."""

import math
from collections import Counter
from itertools import islice

import pytest
from tests.helpers import BOXES, HEAD
from tests.training.runs import final, stop_at
from torch.testing import assert_close

from hier_sgg import configure_from_data, training
from hier_sgg.data import IGNORED, build_train_loader, load_dataset
from hier_sgg.data.catalog import Records
from hier_sgg.data.samplers import SAMPLERS, build_sampler
from hier_sgg.errors import InputError
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl

WORDS = Vocabulary(("cat", "yak"), ("on", "near", "under"))
# Each image's predicates. Only the last has yaks.
IMAGES = [[], [0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 1], [0, 2]]
OF_PREDICATE = [max(1, math.sqrt(0.45 / (count / 20))) for count in (16, 3, 1)]
OF_IMAGE = [max((OF_PREDICATE[p] for p in image), default=1) for image in IMAGES]


@pytest.fixture
def sampling(config, tmp_path):
    graphs = []
    for i, predicates in enumerate(IMAGES):
        relations = [(3, k, predicate) for k, predicate in enumerate(predicates)]
        graphs.append(SceneGraph.build(WORDS, f"{i}.jpg", BOXES, [i // 7] * 4, relations))
    write_jsonl(path := tmp_path / "tail" / "train.jsonl", graphs, WORDS)

    def sampling(name, more=None, **loader):
        own = {"PREDICATE_THRESHOLD": 0.45, "REPEAT_THRESHOLD": 0.5, "RANDOM_SUBSET_RATIO": 0.5}
        settings = {
            "DATASETS": {"TRAIN": str(path), "VAL_FRACTION": 0},
            "DATALOADER": own | {"SAMPLER_TRAIN": name} | loader,
        }
        return config(settings=settings | (more or {}))

    return sampling


@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("PredicateRepeatSampler", OF_IMAGE),
        ("BiLevelSampler", OF_IMAGE),
        ("RepeatFactorTrainingSampler", [1] * 7 + [math.sqrt(0.5 / (1 / 8))]),
    ],
)
def test_an_image_is_drawn_as_often_as_its_rarest_name_asks(sampling, name, factors):
    configure_from_data(cfg := sampling(name))
    sampler = build_sampler(cfg, [Records(load_dataset(cfg.DATASETS.TRAIN[0]))])
    drawn = Counter(islice(sampler, round(1000 * sum(factors))))
    assert [drawn[image] / 1000 for image in range(8)] == pytest.approx(factors, abs=0.05)


def test_bi_level_sampling_ignores_a_relation_by_how_much_too_often_its_image_comes(sampling):
    configure_from_data(cfg := sampling("BiLevelSampler", DROP_RATE=1.2))
    ignored = {image: [] for image in range(8)}
    for batch in islice(build_train_loader(cfg), 400):
        for inputs in batch:
            ignored[inputs["index"]].append((inputs["relations"].values == IGNORED).float())
    for image, predicates in enumerate(IMAGES):
        chances = [1.2 * (1 - OF_PREDICATE[p] / OF_IMAGE[image]) for p in predicates]
        measured = (sum(ignored[image]) / len(ignored[image])).tolist()
        assert measured == pytest.approx(chances, abs=0.1)
        assert [x == 0 for x in measured] == [x == 0 for x in chances]


def test_a_random_subset_is_the_same_images_in_every_pass(sampling):
    configure_from_data(cfg := sampling("RandomSubsetTrainingSampler"))
    drawn = Counter(x["index"] for batch in islice(build_train_loader(cfg), 10) for x in batch)
    assert list(drawn.values()) == [5] * 4


@pytest.mark.parametrize("name", SAMPLERS)
def test_photos_and_layouts_depend_on_the_seed_and_the_iteration_alone(sampling, name):
    cfg = sampling(name, {"SOLVER.LAYOUTS_PER_BATCH": 2})
    cfg.DATASETS.LAYOUTS = cfg.DATASETS.TRAIN
    configure_from_data(cfg)

    def batches(start):
        loader = islice(build_train_loader(cfg, start_iter=start), 12 - start)
        return [[(x["index"], x["relations"].values.tolist()) for x in batch] for batch in loader]

    unbroken = batches(0)
    assert batches(7) == unbroken[7:]
    cfg.SEED += 1
    assert batches(0) != unbroken


def test_a_resumed_run_with_bi_level_sampling_and_tde_ends_like_an_unbroken_one(
    sampling, monkeypatch
):
    training.train(cfg := sampling("BiLevelSampler", {f"{HEAD}.TDE": "appearance"}))
    unbroken = final(cfg)
    assert unbroken["relation_head.direct_effect.objects.total"].any()
    stop_at(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        training.train(cfg)
    training.train(cfg, resume=True)
    assert_close(final(cfg), unbroken, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("name", "loader", "message"),
    [
        ("bilvl", {}, "SAMPLER_TRAIN is 'bilvl'; it must be one of"),
        ("BiLevelSampler", {"PREDICATE_THRESHOLD": 10}, "THRESHOLD must be a number from 0 to 1"),
        ("BiLevelSampler", {"DROP_RATE": -1}, "DROP_RATE must be a number from 0"),
        ("RandomSubsetTrainingSampler", {"RANDOM_SUBSET_RATIO": 0.1}, "leaves none of the 8"),
    ],
)
def test_a_bad_setting_is_refused_before_the_run_starts(sampling, name, loader, message):
    with pytest.raises(InputError, match=message):
        training.Trainer(sampling(name, **loader))
