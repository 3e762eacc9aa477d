"""The panoptic protocol, on generated masks."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from tests.metrics.cases import VOCABULARY, row_of_boxes, scored

from hier_sgg.annotations import open_dataset, panoptic
from hier_sgg.cli import main
from hier_sgg.errors import InputError
from hier_sgg.metrics import PROTOCOLS, GroundTruth
from hier_sgg.metrics.misses import count_outcomes
from hier_sgg.structures import SceneGraph, decode_mask, encode_mask, write_jsonl

NAMES = ["R@20", "R@50", "R@100", "mR@20", "mR@50", "mR@100"]
# What lorjul/sgbench at 26f39c8 returns for `panoptic_image` with the seeds 0 to 29.
SGBENCH = {
    "masks": [7.065657, 18.621212, 30.813131, 5.815776, 17.172824, 30.733959],
    "boxes": [10.308081, 26.161616, 39.818182, 8.84707, 25.398952, 41.015505],
}


def panoptic_image(seed, size=(64, 48), count=9):
    """The truth and a prediction, each with its (N, H, W) masks.

    True masks are the cells around random points, and predicted ones those around moved points.
    """
    rng = np.random.default_rng(seed)
    points, labels = rng.random((count, 2)) * size, rng.integers(3, size=count)
    pairs = rng.permutation(np.argwhere(~np.eye(count, dtype=bool)))
    predicates = rng.integers(5, size=len(pairs))
    chosen = rng.integers(len(pairs), size=12)  # Some are chosen twice.

    def graph(points, labels, relations, **fields):
        pixels = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1)
        cells = ((pixels - points[:, None, None]) ** 2).sum(axis=-1).argmin(axis=0)
        masks = cells == np.arange(count)[:, None, None]
        spots = [np.argwhere(mask.T) if mask.any() else np.zeros((1, 2)) for mask in masks]
        boxes = [[*own.min(axis=0), *own.max(axis=0) + 1] for own in spots]
        fields["object_columns"] = {"mask": list(map(encode_mask, masks))}
        return SceneGraph.build(VOCABULARY, str(seed), boxes, labels, relations, **fields), masks

    def some_wrong(values, limit):
        return np.where(
            rng.random(len(values)) < 0.8, values, rng.integers(limit, size=len(values))
        )

    return graph(points, labels, np.column_stack([pairs, predicates])[chosen]), graph(
        points + rng.normal(0, size[0] / 20, points.shape),
        some_wrong(labels, 3),
        np.column_stack([pairs, some_wrong(predicates, 5)]),
        predicate_scores=rng.random(len(pairs)),
    )


@pytest.mark.parametrize("shape", SGBENCH)
def test_the_figures_are_those_of_sgbench(shape):
    images = [panoptic_image(seed) for seed in range(30)]
    truths, graphs = ([image[side][0] for image in images] for side in (0, 1))
    figures = scored(truths, graphs, PROTOCOLS["psg"].with_rules(instances=shape)).figures()
    # sgbench has no graph constraint. It matters where two predicted boxes go to one true box.
    prefix = "ng-" if shape == "boxes" else ""
    assert [figures[prefix + name] for name in NAMES] == pytest.approx(SGBENCH[shape], abs=1e-6)


def with_masks(graph, rows):
    """Each object's mask is one row of pixels."""
    masks = [encode_mask(np.repeat(np.arange(10)[:, None] == row, 100, axis=1)) for row in rows]
    return replace(graph, object_columns={"mask": np.array(masks)})


TRUTH = with_masks(row_of_boxes(["man", "horse"], [(0, "on", 1), (0, "ride", 1)]), [0, 1])


def test_masks_decide_and_not_boxes():
    assert scored([TRUTH], [replace(TRUTH, boxes=TRUTH.boxes + 30)], "psg").figures()["R@20"] == 50
    result = scored([TRUTH], [with_masks(TRUTH, [0, 5])], "psg", diagnose=True)
    assert (result.figures()["R@20"], count_outcomes(result, 20)["box"]) == (0, 2)
    result = scored([TRUTH], [with_masks(TRUTH, [1, 0])], "psg", diagnose=True)
    assert (result.figures()["R@20"], count_outcomes(result, 20)["class"]) == (0, 2)


@pytest.mark.parametrize(("best", "recall"), [("on", 50), ("near", 0)])
def test_copies_of_a_mask_do_not_raise_the_score(best, recall):
    relations = [(0, best, 1), (2, "ride", 1), (3, "on", 1)]
    copies = row_of_boxes(["man", "horse", "man", "man"], relations, [0.9, 0.8, 0.7])
    figures = scored([TRUTH], [with_masks(copies, [0, 1, 0, 0])], "psg").figures()
    assert (figures["R@20"], figures["ng-R@20"]) == (recall, 100)


def test_a_missing_mask_or_one_of_another_size_is_refused():
    bare = replace(TRUTH, object_columns={})
    with pytest.raises(InputError, match=r"ground truth of 'a.jpg' .*instances=boxes"):
        scored([bare], [TRUTH], "psg")
    with pytest.raises(InputError, match=r"object 0 of 'a.jpg' has no mask"):
        scored([TRUTH], [bare], "psg")
    small = replace(TRUTH, object_columns={"mask": np.array([encode_mask(np.ones((5, 5)))] * 2)})
    with pytest.raises(InputError, match=r"size \[5, 5\], and the true masks have \[10, 100\]"):
        scored([TRUTH], [small], "psg")


def write_psg(folder, images, classes, predicates):
    content = {"data": images, "thing_classes": classes, "stuff_classes": []}
    (folder / "psg.json").write_text(json.dumps(content | {"predicate_classes": predicates}))
    return str(folder / "psg.json")


@pytest.fixture
def psg_files(tmp_path):
    """The paths of a psg.json, of the folder of its PNGs, and of predictions."""
    (pictures := tmp_path / "coco/panoptic_val2017").mkdir(parents=True)
    records, graphs, ids = [], [], np.arange(1, 10) * 1_234_567
    for seed in range(30):
        (truth, masks), (graph, _) = panoptic_image(seed)
        pixels = ids[masks.argmax(axis=0)][..., None] >> [0, 8, 16] & 255
        Image.fromarray(pixels.astype(np.uint8)).save(pictures / f"{seed}.png")
        objects = zip(truth.boxes.tolist(), truth.labels.tolist(), strict=True)
        records.append(
            {"image_id": seed, "file_name": str(seed), "width": 64, "height": 48}
            | {"pan_seg_file_name": f"panoptic_val2017/{seed}.png"}
            | {"segments_info": [{"id": number} for number in ids.tolist()]}
            | {"annotations": [{"bbox": box, "category_id": label} for box, label in objects]}
            | {"relations": np.column_stack([truth.pairs, truth.predicates]).tolist()}
        )
        graphs.append(graph)
    path = write_psg(tmp_path, records, VOCABULARY.objects, VOCABULARY.predicates)
    write_jsonl(predictions := tmp_path / "p.jsonl", graphs, VOCABULARY)
    return path, pictures, predictions


def test_psgs_own_files_give_the_figures_of_sgbench(psg_files, tmp_path, capsys):
    path, pictures, predictions = psg_files
    command = ["evaluate", "--ground-truth", path, "--predictions", str(predictions), "--json"]
    assert main([*command, "--protocol", "psg"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert [figures[name] for name in NAMES] == pytest.approx(SGBENCH["masks"], abs=1e-4)

    (pictures / "3.png").rename(tmp_path / "3.png")
    with pytest.raises(SystemExit, match=r"panoptic_val2017/3\.png are missing"):
        main([*command, "--protocol", "psg"])
    Image.new("RGB", (64, 48)).save(pictures / "3.png")
    with pytest.raises(SystemExit, match=r"3\.png does not have the size or the segments"):
        main([*command, "--protocol", "psg"])
    assert main(command) == 0


def test_psgs_masks_reach_converted_files_and_the_viewer(psg_files, tmp_path, caplog):
    path, pictures, predictions = psg_files
    for name in "2.png", "3.png":
        (pictures / name).unlink()
    assert main(["data", "convert", path, "--output", str(tmp_path / "out/psg.jsonl")]) == 0
    assert caplog.text.count("have boxes only") == 1
    converted = open_dataset(tmp_path / "out/psg.jsonl")
    for seed in range(30):
        expected = [] if seed in (2, 3) else panoptic_image(seed)[0][0].object_columns["mask"]
        assert list(converted[seed].object_columns.get("mask", [])) == list(expected)

    (last,) = pickle.loads(pickle.dumps(panoptic.with_masks(open_dataset(path))[29:]))
    assert list(last.object_columns["mask"]) == list(expected)

    for number, shown in enumerate([[path], [str(predictions), "--ground-truth", path]]):
        output = tmp_path / f"shown{number}"
        assert main(["visualize", *shown, "--limit", "1", "--output", str(output)]) == 0
        record = re.search(r'class="record">(.*?)</script>', (output / "index.html").read_text())
        objects = json.loads(record[1])["truth"]["objects"]
        for item, pixels in zip(objects, panoptic_image(0)[0][1], strict=True):
            runs = item["mask"]["runs"]
            assert np.array_equal(np.repeat(np.arange(len(runs)) % 2, runs), pixels.T.ravel())


def test_cocos_masks_have_the_areas_that_coco_lists(real_data, tmp_path):
    folder = real_data / "panoptic"
    images = json.loads((folder / "panoptic.json").read_text())["annotations"]
    for image in images:
        picture = folder / "masks" / image["file_name"]
        image["width"], image["height"] = Image.open(picture).size
        image["annotations"] = [{"bbox": [0, 0, 9, 9], "category_id": 0}] * len(
            image["segments_info"]
        )
        image |= {"pan_seg_file_name": str(picture), "relations": [[0, 1, 0]]}
    truth = GroundTruth(open_dataset(write_psg(tmp_path, images, ["thing"], ["on"])))
    areas = [segment["area"] for image in images for segment in image["segments_info"]]
    assert [decode_mask(mask).sum() for mask in truth.masks] == areas
