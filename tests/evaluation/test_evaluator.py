import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from detectron2.evaluation.testing import flatten_results_dict
from detectron2.structures import Boxes, Instances
from detectron2.utils import comm
from tests.metrics.cases import (
    BOX_PROTOCOLS,
    GROUPS,
    VOCABULARY,
    random_images,
    row_of_boxes,
    scored,
)

from hier_sgg.annotations import Dataset
from hier_sgg.cli import main
from hier_sgg.data.relations import Relations
from hier_sgg.errors import InputError
from hier_sgg.evaluation import SceneGraphEvaluator, spool
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import TASKS
from hier_sgg.structures import Candidates, Vocabulary, read_jsonl, write_jsonl

SEED = 0
HIERARCHY = Hierarchy(GROUPS, VOCABULARY.predicates)


def as_output(candidates):
    objects = candidates.objects
    instances = Instances(
        (100, 100),
        pred_boxes=Boxes(torch.tensor(objects.boxes)),
        pred_classes=torch.tensor(objects.labels),
        scores=torch.tensor(objects.scores),
    )
    relations = Relations(torch.tensor(candidates.pairs), torch.tensor(candidates.scores))
    return {"instances": instances, "relations": relations}


def run(truths, candidates, images=None, vocabulary=None, **settings):
    dataset = Dataset.from_graphs(truths, truths[0].vocabulary)
    evaluator = SceneGraphEvaluator(dataset, vocabulary, **settings)
    evaluator.reset()
    for image in range(len(truths)) if images is None else images:
        evaluator.process([{"index": image}], [as_output(candidates[image])])
    return evaluator.evaluate()


@pytest.mark.parametrize("task", TASKS)
def test_the_saved_predictions_give_exactly_the_same_figures(task, tmp_path, capsys):
    truths, candidates = random_images(3, 12, task)
    rng = np.random.default_rng(0)  # Scores that need all of float32's digits.
    candidates = [
        replace(c, scores=c.scores * rng.random(c.scores.shape, "f4") / 4) for c in candidates
    ]
    folder = tmp_path / "inference"
    settings = {
        "task": task,
        "protocols": BOX_PROTOCOLS,
        "hierarchy": HIERARCHY,
        "output_dir": folder,
    }
    results = run(truths, candidates, **settings)
    assert all(type(value) is float for value in flatten_results_dict(results).values())
    assert set(results) == set(BOX_PROTOCOLS) | ({"bbox"} if task == "sgdet" else set())
    assert {path.name for path in folder.iterdir()} == {
        "predictions.jsonl",
        "results.json",
        "vocabulary.json",
    }

    write_jsonl(tmp_path / "truth.jsonl", truths, VOCABULARY)
    HIERARCHY.save(tmp_path / "groups.json")
    saved = json.loads((folder / "results.json").read_text())
    for name in BOX_PROTOCOLS:
        command = (
            f"evaluate --ground-truth {tmp_path}/truth.jsonl --hierarchy {tmp_path}/groups.json"
        )
        command += (
            f" --predictions {folder}/predictions.jsonl --protocol {name} --task {task} --json"
        )
        assert main(command.split() + ["--box-ap"] * (task == "sgdet")) == 0
        printed = json.loads(capsys.readouterr().out)
        assert printed.pop("bbox", None) == results.get("bbox") == saved.get("bbox")
        assert printed == saved[name]
        assert results[name].items() <= printed.items()

    for graph, table in zip(read_jsonl(folder / "predictions.jsonl"), candidates, strict=True):
        for r, pair in enumerate(graph.pairs.tolist()):
            siblings = [VOCABULARY.predicate_index[name] for name in GROUPS[graph.parents[r]]]
            assert graph.predicates[r] in siblings
            row = table.scores[table.pairs.tolist().index(pair)]
            assert graph.parent_scores[r] == pytest.approx(row[siblings].sum())


@pytest.mark.parametrize(
    ("task", "options", "caveats"),
    [
        ("sgdet", "--protocol fnet", {"approximate"}),
        ("sgdet", "--protocol openimages", {"approximate"}),
        ("sgdet", "--set top_k=200", {"approximate"}),
        ("sgdet", "--set top_k=5 iou=0.7", set()),
        ("sgdet", "--protocol vrd", set()),  # 70 predicates a pair are all of them.
        ("predcls", "--task predcls", set()),
        ("predcls", "", {"other_task"}),
    ],
)
def test_scoring_a_run_in_another_way_says_so(task, options, caveats, tmp_path, capsys):
    truths, candidates = random_images(3, 4, task)
    run(truths, candidates, task=task, protocols=["vg150"], output_dir=tmp_path)
    write_jsonl(tmp_path / "truth.jsonl", truths, VOCABULARY)
    command = f"evaluate --ground-truth {tmp_path}/truth.jsonl {options}"
    command += f" --predictions {tmp_path}/predictions.jsonl"
    capsys.readouterr()
    main([*command.split(), "--json"])
    assert json.loads(capsys.readouterr().out).keys() & {"approximate", "other_task"} == caveats
    main(command.split())
    assert ("(approximate)" in capsys.readouterr().out) == ("approximate" in caveats)


def worker(rank, folder, shares):
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/rendezvous", world_size=2, rank=rank
    )
    spool.IMAGES_PER_MESSAGE = 2
    for number, share in enumerate(shares):
        results = run(
            *random_images(SEED, 5),
            share[rank],
            protocols=BOX_PROTOCOLS,
            output_dir=folder / str(number),
        )
        (folder / f"{number}-{rank}.json").write_text(json.dumps(results))
    comm.synchronize()
    torch.distributed.destroy_process_group()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_two_processes_give_exactly_the_result_of_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    # An uneven split, one that is padded with a repeat, and one with an idle main process.
    shares = [([0, 1, 2], [3, 4]), ([0, 2, 4], [1, 3, 0]), ([], [4, 3, 2, 1, 0])]
    torch.multiprocessing.start_processes(worker, (tmp_path, shares), nprocs=2, start_method="fork")
    alone = run(*random_images(SEED, 5), protocols=BOX_PROTOCOLS, output_dir=tmp_path / "alone")
    assert min(alone["vg150"]["R@20"], alone["openimages"]["wmAP_rel"], alone["bbox"]["AP"]) > 0
    for number in range(len(shares)):
        assert json.loads((tmp_path / f"{number}-0.json").read_text()) == alone
        assert json.loads((tmp_path / f"{number}-1.json").read_text()) == {}
        for name in ("predictions.jsonl", "results.json"):
            assert (tmp_path / str(number) / name).read_bytes() == (
                tmp_path / "alone" / name
            ).read_bytes()


def test_an_unreadable_image_is_missed_and_reset_forgets():
    truths, candidates = random_images(SEED, 5)
    evaluator = SceneGraphEvaluator(Dataset.from_graphs(truths, VOCABULARY))
    for unreadable in range(5):
        evaluator.reset()
        inputs = [{"index": image, "unreadable": image == unreadable} for image in range(5)]
        evaluator.process(
            inputs, [{} if i == unreadable else as_output(c) for i, c in enumerate(candidates)]
        )
        expected = scored(
            truths, [None if i == unreadable else c for i, c in enumerate(candidates)]
        )
        assert evaluator.evaluate()["vg150"]["R@50"] == expected.figures()["R@50"]


def test_unreadable_photos_are_counted_in_the_result_and_all_of_them_are_refused(tmp_path, capsys):
    truths, candidates = random_images(SEED, 5)
    write_jsonl(truth := tmp_path / "truth.jsonl", truths, VOCABULARY)
    evaluator = SceneGraphEvaluator(str(truth), output_dir=(out := tmp_path / "out"), trained_on=1)
    outputs = list(map(as_output, candidates))
    evaluator.process([{"index": i, "unreadable": i < 2} for i in range(5)], outputs)
    evaluator.evaluate()
    command = f"evaluate --ground-truth {truth} --predictions {out}/predictions.jsonl --json"
    main(command.split())
    saved = json.loads((out / "results.json").read_text())["vg150"]
    for result in (saved, json.loads(capsys.readouterr().out)):
        assert (result["unreadable_images"], result["trained_on_images"]) == (2, 1)
        assert "photos of 2 of the 5 test images could not be read" in result["unreadable"]
        assert evaluator.caveats() == {key: result[key] for key in ("trained_on", "unreadable")}

    evaluator.reset()
    evaluator.process([{"index": i, "unreadable": True} for i in range(5)], outputs)
    with pytest.raises(InputError, match=r"none of the 5 test photos could be read, .*0\.jpg"):
        evaluator.evaluate()
    assert json.loads((out / "results.json").read_text())["vg150"] == saved


def test_test_images_that_the_training_set_has_are_counted(tmp_path):
    truths, candidates = random_images(SEED, 5)
    train = Dataset.from_graphs(truths[3:], VOCABULARY)
    run(truths, candidates, train=train, output_dir=tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["fnet"]["trained_on_images"] == 2


def test_predcls_passes_on_classes_that_the_model_lacks(tmp_path):
    truth = row_of_boxes(["man", "hat"], [(0, "wear", 1)])
    model = Vocabulary(("dog", "man"), ("wear", "bite"))
    objects = replace(truth, labels=np.array([1, 0]))
    candidates = Candidates(objects, np.array([[0, 1]]), np.array([[0.6, 0.3]], np.float32))
    results = run([truth], [candidates], vocabulary=model, task="predcls", output_dir=tmp_path)
    assert results["vg150"]["R@20"] == 100
    assert next(read_jsonl(tmp_path / "predictions.jsonl")).label_names == ["man", "hat"]


def test_the_ground_truth_may_be_a_path(tmp_path):
    truths, candidates = random_images(SEED, 5)
    write_jsonl(tmp_path / "truth.jsonl", truths, VOCABULARY)
    evaluator = SceneGraphEvaluator(str(tmp_path / "truth.jsonl"))
    evaluator.process([{"index": image} for image in range(5)], list(map(as_output, candidates)))
    assert evaluator.evaluate() == run(truths, candidates)


def test_a_diverged_model_is_named():
    truths, _ = random_images(SEED, 1, "sgcls")
    _, candidates = random_images(SEED, 1, "sgcls")
    candidates[0].objects.boxes[0, 0] = np.nan
    with pytest.raises(InputError, match=r"0\.jpg.*NaN"):
        run(truths, candidates)
