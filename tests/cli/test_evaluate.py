import json
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from PIL import Image
from tests.metrics import golden
from tests.metrics.cases import BOX_PROTOCOLS, GROUPS, INCLUSIVE, VOCABULARY, row_of_boxes

from hier_sgg.annotations import open_dataset
from hier_sgg.cli import main
from hier_sgg.metrics import PROTOCOLS, GroundTruth, Scorer
from hier_sgg.metrics.names import TrueNames
from hier_sgg.structures import Vocabulary, write_jsonl
from hier_sgg.structures.jsonl import to_json

TRUTHS = [
    row_of_boxes(["man", "horse", "hat"], [(0, "ride", 1), (0, "wear", 2)], name=name)
    for name in ("a.jpg", "b.jpg")
]
A, B = (to_json(graph).decode() for graph in TRUTHS)


@pytest.fixture
def evaluate(tmp_path, capsys, monkeypatch):
    """Score lines of predictions against TRUTHS, and return what is printed."""
    monkeypatch.chdir(tmp_path)
    write_jsonl("data/truth.jsonl", TRUTHS, VOCABULARY)

    def run(lines, *options):
        (tmp_path / "p.jsonl").write_text("\n".join(lines), encoding="utf-8")
        main(
            ["evaluate", "--ground-truth", "data/truth.jsonl", "--predictions", "p.jsonl", *options]
        )
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in options else printed

    return run


@pytest.mark.parametrize(("name", "case"), golden.CASES)
def test_golden_values(tmp_path, capsys, name, case):
    task, rules = golden.CASES[name, case]
    truth, predictions = tmp_path / "truth.jsonl", tmp_path / "predictions.jsonl"
    write_jsonl(truth, golden.truths(), golden.VOCABULARY)
    scorer = Scorer(GroundTruth(open_dataset(truth)), [PROTOCOLS[name].with_rules(**rules)], task)
    graphs = map(scorer.add, range(golden.IMAGES), golden.candidates(task, "emptied" in case))
    write_jsonl(predictions, graphs, golden.VOCABULARY)
    (tmp_path / "unseen.json").write_text(json.dumps(golden.ZERO_SHOT))
    command = f"evaluate --ground-truth {truth} --predictions {predictions} --protocol {name}"
    command += f" --task {task} --zero-shot {tmp_path}/unseen.json --json"
    main(command.split() + [f"--set={rule}={value}" for rule, value in rules.items()])
    printed = json.loads(capsys.readouterr().out)
    for key, value in golden.expected(name, case)["metrics"].items():
        assert printed[key] / 100 == pytest.approx(value, abs=1e-9), key


def test_a_result_names_its_protocol_and_unit(evaluate):
    result = evaluate([A], "--json", "--train", "data/truth.jsonl")
    expected = {"protocol": "vg150", "task": "sgdet", "unit": "percent", "R@50": 50, "mR@50": 20}
    assert (expected | {"mean_recall_predicates": 5, "zR@50": None}).items() <= result.items()
    lines = evaluate([A], "--protocol", "FNet", "--set", "nms=None", "top-k=1,2").splitlines()
    assert "protocol fnet with top_k=(1, 2), nms=None, task sgdet, in percent" in lines[0]
    assert [line.split() for line in lines[2:4]] == [["@1", "@2"], ["SGGen", "25.00", "50.00"]]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([A, B.replace('"object":2', '"object":3')], "", "line 2: .*out of range"),
        ([A, B.replace("50.0", "NaN")], "", "line 2: .*NaN"),
        ([A, B.replace("50.0", "39")], "", "line 2: .*inverted"),
        ([A, B, A], "", "line 3: the image 'a.jpg' is repeated from line 1"),
        ([A, B[:-9]], "", "line 2: .*cut off"),
        ([A.replace("a.jpg", "x/a.jpg")], "", "line 1: 'x/a.jpg' is not in .*none.*'a.jpg'"),
        ([], "", "p.jsonl is empty"),
        (['{"file_name": "a.jpg", "unreadable": true}'], "", "no photo could be read"),
        ([A.replace("10.0]", "15.0]")], "--task predcls", "3 of the 3 .* not the ground truth's"),
        ([A], "--set poold=true", "no rule 'poold'. Did you mean 'pooled'"),
        ([A], "--set iou=50", "cannot set iou=50"),
        ([A], "--set top_k=0", "cannot set top_k=0"),
        ([A], "--set pooled", "RULE=VALUE"),
        ([A], "--zero-shot p.jsonl", "p.jsonl: .*Expected a JSON list"),
        ([A], "--report p.jsonl", "must end in .html"),
        ([A], "p.jsonl p.jsonl", "one or two"),
        ([A], "missing.jsonl", "missing.jsonl"),
    ],
)
def test_bad_input_is_named(evaluate, lines, options, message):
    with pytest.raises(SystemExit, match=message):
        evaluate(lines, *options.split())


@pytest.mark.parametrize(
    ("second", "recall", "warning"),
    [
        (
            B.replace("wear", "eat"),
            75,
            "1 predicted relations have a predicate that the ground truth lacks ('eat')",
        ),
        (
            B.replace("man", "dog"),
            50,
            "1 predicted objects have a class that the ground truth lacks ('dog')",
        ),
        (B.replace("b.jpg", "c.jpg"), 50, "line 2: 'c.jpg' is not in the ground truth"),
        (
            to_json(TRUTHS[1].select_relations(slice(0))).decode(),
            50,
            "have no predicted relations, such as 'b.jpg'",
        ),
        ("", 50, "1 of the 2 images to score have no predictions"),
    ],
)
def test_lost_recall_is_not_silent(evaluate, caplog, second, recall, warning):
    assert evaluate([A, second], "--json")["R@50"] == recall
    assert warning in caplog.text


def test_boxes_as_fractions_of_the_image_are_refused(evaluate):
    with pytest.raises(SystemExit, match="must be in pixels"):
        evaluate([to_json(replace(TRUTHS[0], boxes=TRUTHS[0].boxes / 50)).decode()])


def test_scores_under_another_key_are_not_silent(evaluate, caplog):
    evaluate([A, B.replace('"object":2', '"object":2,"score":0.5')])
    assert not caplog.text
    evaluate([A, B.replace('"object":2', '"object":2,"confidence":0.5')])
    assert "no triplet has a `score`" in caplog.text


@pytest.mark.parametrize(("step", "recall"), [(1, 0), (-1, 100)])
def test_triplets_without_scores_rank_in_the_files_order(evaluate, step, recall):
    lines = []
    for line in map(json.loads, (A, B)):
        wrong = [x | {"predicate": "juggling"} for x in line["relations"]]
        lines.append(json.dumps(line | {"relations": (wrong + line["relations"])[::step]}))
    assert evaluate(lines, "--json")["R@50"] == recall


def test_short_graphs_without_their_mark_are_known_by_their_parents(evaluate):
    scored = '"object":2,"score":0.5'
    assert "trimmed" not in evaluate([B.replace('"object":2', scored)], "--json")
    line = B.replace('"object":2', f'{scored},"parent":"near","parent_score":0.6')
    assert "--min-score 0" in evaluate([line], "--json")["trimmed"]


def test_names_match_however_their_accents_are_stored():
    truth = TrueNames(Vocabulary(("tu\u0308r", "caf\xe9"), ("\xfcber",)), None)
    names = truth.rename(["t\xfcr", "cafe\u0301", "cafe"], "objects")
    assert names == ["tu\u0308r", "caf\xe9", "cafe"]


def test_a_format_with_its_own_convention_is_not_taken_as_inclusive(evaluate):
    main(["data", "convert", "data/truth.jsonl", "--output", "coco.json"])
    with pytest.raises(SystemExit, match="converts the boxes already"):
        evaluate([A], "--ground-truth", "coco.json", "--inclusive-boxes", "both")


def test_predictions_on_resized_photos_are_scaled_and_another_shape_is_refused(evaluate):
    truth = replace(TRUTHS[0], width=60, height=40)
    write_jsonl("data/truth.jsonl", [truth], VOCABULARY)
    assert (
        evaluate([to_json(truth.resized((60, 40), (180, 120))).decode()], "--json")["R@50"] == 100
    )
    with pytest.raises(SystemExit, match=r"line 1: 'a.jpg' is 60×80 in the prediction and 60×40"):
        evaluate([to_json(replace(truth, height=80)).decode()])


def test_a_misspelt_zero_shot_list_is_not_silent(evaluate, tmp_path, caplog):
    (tmp_path / "new.json").write_text('[["man", "ride", "horse"], ["man", "Wear", "hat"]]')
    assert evaluate([A], "--zero-shot", "new.json", "--json")["zero_shot_relations"] == 2
    assert "zero-shot list, such as 'Wear'" in caplog.text


def test_scene_graph_benchmarks_predictions_are_scored(evaluate, tmp_path):
    Image.new("RGB", (60, 60)).save("a.jpg")  # That project's boxes are on a copy of 600×600.
    image = {"bbox": [[0, 0, 100, 100], [200, 0, 300, 100]], "bbox_labels": [1, 2]}
    image |= {"bbox_scores": [1, 1], "rel_pairs": [[0, 1]], "rel_labels": [1], "rel_scores": [0.5]}
    info = {"idx_to_files": ["a.jpg"], "ind_to_classes": ["__background__", "man", "horse"]}
    info["ind_to_predicates"] = ["__background__", "ride"]
    (tmp_path / "custom_prediction.json").write_text(json.dumps({"0": image}))
    (tmp_path / "custom_data_info.json").write_text(json.dumps(info))
    assert evaluate([A], "custom_prediction.json", "--json")["predictions"][1]["R@50"] == 25

    # That project lists whole paths, which may be out of date.
    (photos := tmp_path / "my/own").mkdir(parents=True)
    (tmp_path / "a.jpg").rename(photos / "a.jpg")
    for folder, options in (photos, []), ("/gone", ["--images", "my"]):
        info["idx_to_files"] = [f"{folder}/a.jpg"]
        (tmp_path / "custom_data_info.json").write_text(json.dumps(info))
        result = evaluate([A], "custom_prediction.json", "--json", *options)
        assert result["predictions"][1]["R@50"] == 25
    assert open_dataset("custom_prediction.json", "my").image_path(0) == photos / "a.jpg"


def test_frames_of_a_video_are_separate_images(evaluate):
    frames = [replace(TRUTHS[0], frame=frame) for frame in (0, 5)]
    write_jsonl("data/truth.jsonl", frames, VOCABULARY)
    assert evaluate([to_json(frames[1]).decode()], "--json")["R@50"] == 50


def test_inclusive_boxes(evaluate):
    inclusive = [replace(graph, boxes=graph.boxes - INCLUSIVE) for graph in TRUTHS]
    lines, exact = [to_json(graph).decode() for graph in inclusive], ("--json", "--set", "iou=1")
    assert evaluate(lines, *exact)["R@50"] == 0
    assert evaluate(lines, *exact, "--inclusive-boxes")["R@50"] == 100
    write_jsonl("data/truth.jsonl", inclusive, VOCABULARY)
    assert evaluate(lines, *exact, "--inclusive-boxes")["R@50"] == 0
    assert evaluate(lines, *exact, "--inclusive-boxes", "both")["R@50"] == 100


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}

    def handle_data(self, text):
        self.text += text


def test_two_files_are_compared(evaluate, tmp_path):
    (tmp_path / "groups.json").write_text(json.dumps(GROUPS))
    lines = [line.replace("ride", "on") for line in (A, B)]
    options = "data/truth.jsonl", "--hierarchy", "groups.json", "--report", "report.html"
    result = evaluate(lines, *options, "--json")
    assert [each["R@50"] for each in result["predictions"]] == [50, 100]
    assert result["difference"]["R@50"] == pytest.approx({"value": 50, "low": 50, "high": 50})
    text = Page(tmp_path / "report.html").text
    for part in ("+50.00 [+50.00, +50.00]", "holds", "another predicate2 (50.0%)0 (0.0%)"):
        assert part in text
    assert "+50.00 [+50.00, +50.00]" in evaluate(lines, "data/truth.jsonl")


@pytest.mark.parametrize("protocol", BOX_PROTOCOLS)
def test_the_report_stands_alone_and_names_stay_text(evaluate, tmp_path, protocol):
    name = '"><img src=x> & co'
    names = Vocabulary(VOCABULARY.objects, (name,))
    graph = row_of_boxes(["man", "hat"], [(0, name, 1)], vocabulary=names)
    write_jsonl("data/truth.jsonl", [graph], names)
    evaluate([to_json(graph).decode()], "--report", "report.html", "--protocol", protocol)
    page = Page(tmp_path / "report.html")
    assert name in page.text
    assert not page.names & {"img", "script", "link", "src", "href"}


def test_every_figure_from_a_trimmed_file_says_so(evaluate, tmp_path):
    short = row_of_boxes(["man", "horse"], [(0, "ride", 1)], [0.9])
    lines, remedy = [to_json(replace(short, trimmed=True)).decode()], "--top-k 100 --min-score 0"
    table = evaluate(lines, "--report", "report.html")
    assert table.splitlines()[0].endswith("(trimmed)")
    report = Page(tmp_path / "report.html").text
    assert "trimmed list; the full list may have it1 (25.0%)" in report
    assert "or none the object0 (0.0%)" in report
    result = evaluate(lines, "--json")
    for text in (table, report, result["trimmed"], evaluate(lines, "--markdown")):
        assert remedy in text
    assert "-{}-top-k 100 -{}-min-score 0" in evaluate(lines, "--latex")
    assert "trimmed" not in evaluate([to_json(short).decode()], "--json")


def test_json_has_the_causes_of_misses(evaluate):
    short = row_of_boxes(["man", "horse"], [(0, "on", 1)])
    causes = evaluate([to_json(short).decode()], "--json", "--report", "r.html")["outcomes"]["50"]
    assert causes == {"hit": 0, "predicate": 1, "pair": 0, "class": 0, "box": 1, "image": 2}


def test_test_images_that_were_trained_on_are_counted_beside_the_figures(evaluate, tmp_path):
    other = replace(TRUTHS[1], boxes=TRUTHS[1].boxes[::-1] + 7)  # Another photo of that name.
    write_jsonl("train/graphs.jsonl", [TRUTHS[0], other], VOCABULARY)
    table = evaluate([A], "--train", "train", "--report", "report.html")
    result = evaluate([A], "--train", "train", "--json")
    assert result["trained_on_images"] == 1
    for text in (table, Page(tmp_path / "report.html").text, result["trained_on"]):
        assert "1 of the 2 test images were trained on" in text


def test_names_must_be_equal_unless_there_are_aliases(evaluate, tmp_path):
    (tmp_path / "aliases.txt").write_text("guy,man\n")
    lines = [
        x.replace("man", "guy").replace("wear", "wearing").replace("hat", "Hats") for x in (A, B)
    ]
    assert evaluate(lines, "--json")["R@50"] == 0
    result = evaluate(lines, "--json", "--aliases", "aliases.txt")
    assert result["R@50"] == 100
    assert result["aliases"] in evaluate(lines, "--aliases", "aliases.txt")


def test_a_report_replaces_only_a_report(evaluate, tmp_path):
    (page := tmp_path / "index.html").write_text("mine")
    with pytest.raises(SystemExit, match=r"index\.html.*--force"):
        evaluate([A], "--report", "index.html")
    assert page.read_text() == "mine"
    evaluate([A], "--report", "index.html", "--force")
    evaluate([A, B], "--report", "index.html")
    assert "100.00" in Page(page).text


def test_a_report_without_a_record_is_set_aside(evaluate, tmp_path):
    evaluate([A], "--report", "first.html")
    earlier = (tmp_path / "first.html").rename(tmp_path / "index.html").read_bytes()
    evaluate([A, B], "--report", "index.html")
    assert (tmp_path / "previous/1/index.html").read_bytes() == earlier
    assert (tmp_path / "index.html").read_bytes() != earlier


def test_a_figure_without_a_k_is_not_put_under_one(evaluate):
    lines = evaluate([A], "--protocol", "openimages", "--box-ap").splitlines()
    assert [line.split()[:1] for line in lines[2:6]] == [["@50"], ["R"], [], ["wmAP_rel"]]


def test_tables_for_a_paper_have_a_row_for_each_file(evaluate, tmp_path):
    (tmp_path / "a_b|c&.jsonl").write_text(f"{A}\n{B}")
    options = "a_b|c&.jsonl", "p.jsonl", "--set", "top_k=50"
    assert evaluate([A], *options, "--markdown").splitlines()[:4] == [
        "| Predictions | R@50 | mR@50 | F@50 |",
        "|---|--:|--:|--:|",
        "| p.jsonl | 50.0 | 20.0 | 28.6 |",
        r"| a\_b\|c\&.jsonl | 100.0 | 40.0 | 57.1 |",
    ]
    latex = evaluate([A], *options, "--latex")
    assert r"a\_b\textbar{}c\&.jsonl & 100.0 & 40.0 & 57.1 \\" in latex
    assert r"\caption{Protocol vg150 with top\_k=(50,), task sgdet" in latex


def test_a_report_with_every_image_skipped(evaluate, tmp_path):
    evaluate(['{"file_name": "a.jpg"}'], "--set", "skip_empty=true", "--report", "report.html")
    assert "n/a" in Page(tmp_path / "report.html").text


def test_torch_is_not_imported(evaluate):
    script = (
        "import sys; from hier_sgg.cli import main; main(sys.argv[1:]); "
        "assert not {'torch', 'detectron2', 'scipy', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    options = ["--ground-truth", "data/truth.jsonl", "--predictions", "data/truth.jsonl"]
    subprocess.run([sys.executable, "-c", script, "evaluate", *options], check=True)
