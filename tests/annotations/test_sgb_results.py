"""Scene-Graph-Benchmark's eval_results.pytorch, as torch itself saves one."""

import json
import os
import sys
import types

import numpy as np
import pytest
import torch
from PIL import Image
from tests.annotations.miniatures import dump
from tests.metrics import golden
from tests.metrics.cases import INCLUSIVE

from hier_sgg.annotations import open_dataset
from hier_sgg.cli import main
from hier_sgg.errors import InputError
from hier_sgg.structures import Vocabulary


class BoxList:
    __module__ = "bounding_box"

    def __init__(self, graph, **fields):
        self.bbox = torch.tensor(graph.boxes - INCLUSIVE).float()
        self.size, self.mode, self.triplet_extra_fields = graph.size, "xyxy", []
        self.extra_fields = {name: torch.as_tensor(values) for name, values in fields.items()}


def box_lists(task):
    truths = [
        BoxList(g, labels=g.labels + 1, relation_tuple=np.column_stack([g.pairs, g.predicates + 1]))
        for g in golden.truths()
    ]
    predictions = [
        BoxList(
            c.objects,
            pred_labels=c.objects.labels + 1,
            pred_scores=c.objects.scores,
            rel_pair_idxs=torch.tensor(c.pairs.T).contiguous().T,  # A view has strides,
            pred_rel_scores=torch.tensor(np.pad(c.scores, ((1, 0), (1, 0))))[1:],  # and an offset.
        )
        for c in golden.candidates(task, emptied=task == "sgdet")
    ]
    return {"groundtruths": truths, "predictions": predictions}


@pytest.fixture
def save(tmp_path):
    """The class is there only while the file is written."""

    def run(content, zipped=True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "bounding_box", types.SimpleNamespace(BoxList=BoxList))
            path = tmp_path / "eval_results.pytorch"
            torch.save(content, path, _use_new_zipfile_serialization=zipped)
        return path

    return run


def write_info(folder, photos):
    images = [
        {
            "img_file": f"{photos}/{graph.file_name}",
            "groundtruth": [[0, 0, 9, 9, name] for name in graph.label_names],
        }
        for graph in golden.truths()
    ]
    return dump(folder / "visual_info.json", images)


@pytest.mark.parametrize(
    ("protocol", "case", "zipped"),
    [("vg150", "sgdet_emptied", False), ("vg150", "sgcls", True), ("fnet", "sgdet_emptied", True)],
)
def test_its_figures_are_the_reference_evaluators(save, tmp_path, capsys, protocol, case, zipped):
    task, rules = golden.CASES[protocol, case]
    path, converted = str(save(box_lists(task), zipped)), str(tmp_path / "out/p.jsonl")
    assert main(["data", "convert", path, "--output", converted]) == 0
    options = ["--protocol", protocol, "--task", task, "--json", "--ground-truth", path]
    options += ["--zero-shot", str(dump(tmp_path / "unseen.json", golden.ZERO_SHOT))]
    options += [f"--set={rule}={value}" for rule, value in rules.items()]
    for predictions in [path, converted] if protocol == "vg150" else [path]:
        capsys.readouterr()
        assert main(["evaluate", "--predictions", predictions, *options]) == 0
        printed = json.loads(capsys.readouterr().out)
        for key, value in golden.expected(protocol, case)["metrics"].items():
            assert printed[key] / 100 == pytest.approx(value, abs=1e-9), key


def test_its_images_are_named_and_drawn(save, tmp_path, capsys):
    path = save(box_lists("sgdet"))
    (photos := tmp_path / "some/where").mkdir(parents=True)
    Image.new("RGB", (500, 480)).save(photos / "0.jpg")
    write_info(tmp_path, photos)
    truth = open_dataset(f"{path}:truth")
    assert [graph.to_json() for graph in truth] == [graph.to_json() for graph in golden.truths()]
    command = ["visualize", str(tmp_path), "--ground-truth", str(path), "--limit", "1", "--json"]
    assert main([*command, "--output", str(tmp_path / "out")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (len(printed["pictures"]), printed["missing"]) == (1, [])


def test_other_words_than_vg150s_need_a_vocabulary(save, tmp_path):
    path, names = save(box_lists("sgdet")), golden.VOCABULARY
    info = write_info(tmp_path, "photos")
    info.write_text(info.read_text().replace('"arm"', '"tusk"').replace('"bag"', '"sack"'))
    with pytest.raises(InputError, match=r"visual_info\.json has '(tusk|sack)'.*vocabulary\.json"):
        open_dataset(path)
    objects = (*names.objects[:2], "tusk", "sack", names.objects[4])
    Vocabulary(objects, names.predicates[:20]).save(tmp_path / "vocabulary.json")
    with pytest.raises(InputError, match=r"record 1: its scores .* 20 predicates"):
        open_dataset(path)
    Vocabulary(objects, names.predicates).save(tmp_path / "vocabulary.json")
    assert open_dataset(path).vocabulary.objects == objects


@pytest.mark.parametrize("zipped", [False, True])
def test_no_code_is_run_and_a_bad_file_is_refused(save, tmp_path, zipped):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "trap"),)

    with pytest.raises(InputError, match=r"asks for \w+\.mkdir, and no code is run"):
        open_dataset(save({"groundtruths": [Trap()], "predictions": [Trap()]}, zipped))
    assert not (tmp_path / "trap").exists()
    with pytest.raises(InputError, match="is not Scene-Graph-Benchmark's"):
        open_dataset(save({"model": {"weight": torch.ones(3)}}, zipped))

    content = box_lists("sgcls")
    path = save(content, zipped)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"eval_results\.pytorch cannot be read"):
        open_dataset(path)
    content["predictions"][5].extra_fields["rel_pair_idxs"][0] = 99
    with pytest.raises(InputError, match="record 6: a pair is out of range"):
        open_dataset(save(content, zipped))
    del content["predictions"][1].extra_fields["pred_scores"]
    with pytest.raises(InputError, match="record 2: it has no field 'pred_scores'"):
        open_dataset(save(content, zipped))
