import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hier_sgg import InputError, SceneGraphPredictor
from hier_sgg.annotations.scenes import VOCABULARY
from hier_sgg.cli import main
from hier_sgg.data import label_space
from hier_sgg.hierarchy import build_hierarchy
from hier_sgg.structures import SceneGraph, Vocabulary, box_iou, read_jsonl


@pytest.fixture
def images(scenes):
    return Path(scenes["test"]).with_name("images")


@pytest.fixture
def predict(trained_run, tmp_path):
    """Runs the command with a model file that has nothing of its run beside it."""
    weights = shutil.copy(trained_run / "model_final.safetensors", tmp_path / "model.safetensors")

    def predict(*arguments, status=0):
        output = ["--weights", weights, "--output", tmp_path / "out"]
        assert main(["predict", *map(str, [*arguments, *output])]) == status
        return list(read_jsonl(tmp_path / "out/predictions.jsonl"))

    return predict


def test_the_ranked_list_scores_as_the_run_did(
    predict, images, scenes, trained_run, tmp_path, capsys
):
    predict(images, "--top-k", 100, "--min-score", 0, "--no-draw")
    capsys.readouterr()
    files = ["--ground-truth", scenes["test"], "--predictions", f"{tmp_path}/out/predictions.jsonl"]
    main(["evaluate", *files, "--protocol", "vg150", "--json"])
    own = json.loads((trained_run / "inference/results.json").read_text())["vg150"]
    assert json.loads(capsys.readouterr().out)["R@100"] == own["R@100"]


def test_folders_keep_their_names_and_a_bad_file_does_not_stop_the_rest(
    predict, images, tmp_path, caplog
):
    for name in ("a/x.png", "b/x.PNG"):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        shutil.copy(images / "0000.png", tmp_path / "in" / name)
    (tmp_path / "in/a/broken.jpg").write_text("no")
    Image.new("RGB", (3000, 1)).save(tmp_path / "in/b/thin.png")
    graphs = predict(tmp_path / "in/a", tmp_path / "in/b", status=1)
    assert [graph.file_name for graph in graphs] == ["a/x.png", "b/thin.png", "b/x.PNG"]
    assert "broken.jpg" in caplog.text
    assert len(list((tmp_path / "out/visualizations").rglob("*.jpg"))) == 3


def test_given_boxes_come_back_as_they_are(predict, images, tmp_path):
    objects = [
        {"label": "ball", "box": [1.5, 2, 30, 40]},
        {"label": "yeti", "box": [50, 9, 70, 40]},
    ]
    (tmp_path / "boxes.jsonl").write_text(json.dumps({"file_name": "0001.png", "objects": objects}))
    (graph,) = predict("--boxes", tmp_path / "boxes.jsonl", "--images", images, "--min-score", 0)
    assert graph.label_names == ["ball", "yeti"]
    assert graph.boxes.tolist() == [item["box"] for item in objects]
    assert sorted(graph.pairs.tolist()) == [[0, 1], [1, 0]]


def test_more_confidence_steps_back_and_then_leaves_out(predict, scenes, monkeypatch):
    two_groups = build_hierarchy(VOCABULARY.predicates, 2)  # The scenes' own are mostly of one.
    monkeypatch.setattr("hier_sgg.data.LabelSpace.hierarchy", property(lambda _: two_groups))
    monkeypatch.setattr(label_space, "_output_words", label_space._output_words.__wrapped__)
    counts = []
    for confidence in (0, 0.3, 0.5, 0.7, 0.9, 0.999999):
        options = ["--confidence", confidence, "--min-score", 0, "--top-k", 1000, "--no-draw"]
        options += ["--logit-adjustment", 0]  # Sets aside the other hierarchy's thresholds.
        predicates = np.concatenate(
            [x.predicates for x in predict("--boxes", scenes["test"], *options)]
        )
        counts.append((int((predicates >= 0).sum()), int((predicates < 0).sum())))
    fine, parents = np.array(counts).T
    assert parents[0] == 0 < parents.max()
    assert (np.diff(fine + parents) <= 0).all()
    assert (fine + parents)[-1] < fine[0]


def test_python_takes_paths_arrays_and_pil_images_and_answers_in_their_pixels(trained_run, images):
    predictor, path = SceneGraphPredictor(trained_run), images / "0002.png"
    assert predictor.calibration.pairs > 0
    graph, image = predictor(path), Image.open(path)
    assert 0 < len(graph.pairs) <= 20
    assert (graph.parent_scores >= graph.predicate_scores - 1e-6).all()
    for other in (image, image.convert("RGBA"), np.array(image)):
        np.testing.assert_array_equal(predictor(other).predicate_scores, graph.predicate_scores)
    large = image.resize((1024, 1024))
    small = large.resize((128, 128), Image.Resampling.BILINEAR)  # What the model sees of it.
    np.testing.assert_allclose(predictor(large).boxes, 8 * predictor(small).boxes, atol=1e-3)
    with pytest.raises(InputError, match="H×W×3 uint8"):
        predictor(np.zeros((9, 9)))


def test_a_mistyped_input_leaves_earlier_predictions(predict, images, tmp_path):
    predict(images / "0000.png", "--no-draw")
    before = (tmp_path / "out/predictions.jsonl").read_bytes()
    with pytest.raises(SystemExit, match="no image gave a graph"):
        predict(tmp_path / "photoss")
    assert (tmp_path / "out/predictions.jsonl").read_bytes() == before


def test_too_many_boxes_cost_only_their_image(predict, images, tmp_path, caplog):
    lines = [
        json.dumps(
            {"file_name": name, "objects": [{"label": "ball", "box": [1, 2, 30, 40]}] * count}
        )
        for name, count in [("0000.png", 1001), ("0001.png", 2)]
    ]
    (tmp_path / "boxes.jsonl").write_text("\n".join(lines))
    (graph,) = predict("--boxes", tmp_path / "boxes.jsonl", "--images", images, status=1)
    assert graph.file_name == "0001.png"
    assert "0000.png: 1001 objects are over the limit" in caplog.text


def test_batches_equal_single_calls_and_features_follow_the_graph(trained_run, images):
    predictor, paths = SceneGraphPredictor(trained_run, features=True), sorted(images.iterdir())[:3]
    for path, graph in zip(paths, predictor.batch(iter(paths)), strict=True):
        assert graph.to_json() == predictor(path).to_json()
        assert graph.image.shape[1::-1] == graph.size
    subjects, _, objects = np.split(graph.relation_features, 3, 1)
    assert np.array_equal(np.stack([subjects, objects], 1), graph.object_features[graph.pairs])
    # The same boxes, given, have the same features.
    given = predictor(path, graph.select_relations(slice(0)))
    np.testing.assert_allclose(given.object_features, graph.object_features, atol=1e-5)
    with pytest.raises(InputError, match=r"predictor\.batch"):
        predictor(paths)


def test_a_photo_that_is_decoded_small_keeps_its_own_pixels(trained_run, images, tmp_path):
    predictor, small = SceneGraphPredictor(trained_run), Image.open(images / "0002.png")
    small.resize((4096, 4096), Image.Resampling.NEAREST).save(tmp_path / "large.png")
    found = predictor(tmp_path / "large.png")
    assert (found.size, found.image.shape) == ((4096, 4096), (1024, 1024, 3))
    same = predictor(found.image)
    np.testing.assert_allclose(found.boxes, 4 * same.boxes, atol=1e-2)
    given = predictor(tmp_path / "large.png", found.select_relations(slice(0)))
    wanted = predictor(found.image, same.select_relations(slice(0)))
    assert np.array_equal(given.boxes, found.boxes)
    np.testing.assert_allclose(given.predicate_scores, wanted.predicate_scores, atol=1e-3)


def test_by_default_each_thing_and_each_pair_comes_once(fast_run, images):
    plain, short = (
        SceneGraphPredictor(fast_run, top_k=100, min_score=score)(images / "0002.png")
        for score in (0, 1e-9)
    )

    def repeats(graph):
        same_box = np.triu(box_iou(graph.boxes[:, None], graph.boxes[None]) > 0.9, 1).sum()
        return same_box, len(graph.pairs) - len(set(map(frozenset, graph.pairs.tolist())))

    assert min(repeats(plain)) > 0
    assert repeats(short) == (0, 0)
    assert len(short.pairs) > 0


def test_given_names_match_in_any_form_and_keep_their_own(trained_run, images, caplog):
    predictor, scores = SceneGraphPredictor(trained_run, min_score=0), {}
    for name in ("ball", "Balls", "yeti", "yeti"):
        vocabulary = Vocabulary((name,), ())
        given = SceneGraph.build(vocabulary, "", [[1, 2, 30, 40], [50, 9, 70, 40]], [0, 0])
        graph = predictor(images / "0001.png", given)
        assert graph.label_names == [name] * 2
        scores[name] = graph.predicate_scores.tolist()
    assert scores["Balls"] == scores["ball"] != scores["yeti"]
    assert caplog.text.count("does not know") == caplog.text.count("yeti") == 1


def test_given_boxes_keep_one_relation_a_pair(trained_run, images):
    boxes, photo = [[10, 10, 50, 50], [60, 10, 100, 50]], images / "0000.png"
    given = SceneGraph.build(VOCABULARY, "a", boxes, [0, 1])
    assert len(SceneGraphPredictor(trained_run, min_score=0)(photo, given).pairs) == 2
    predictor = SceneGraphPredictor(trained_run, min_score=1e-30)
    assert len(predictor(photo, given).pairs) == 1
