"""The viewer, in headless Chromium and Firefox."""

import json
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from tests.visualization.browsers import DESKTOP, PHONE
from tests.visualization.scenes import AWKWARD_NAMES, noisy_prediction, random_scene, scene

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.images import Photo
from hier_sgg.cli import main
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import GroundTruth, Scorer
from hier_sgg.structures import Vocabulary, encode_mask, write_jsonl
from hier_sgg.visualization import Viewer, viewer
from hier_sgg.visualization.colors import object_color

PERSON, HORSE, HAT = [20, 10, 100, 120], [60, 80, 180, 150], [40, 0, 80, 20]
TRUTH = scene(
    [("hat", HAT), ("person", PERSON), ("horse", HORSE)],
    [(1, "ride", 2), (1, "wear", 0), (0, "above", 2)],
)
PREDICTION = scene(
    [("person", PERSON), ("horse", HORSE), ("hat", HAT), ("horse", [190, 0, 200, 30])],
    [(0, "sit on", 1, 0.5), (0, "wear", 2, 0.9), (2, "above", 3, 0.01), (0, "ride", 1, 0.25)],
)
OTHER = scene([("cart", PERSON), ("car", HORSE)], [(0, "behind", 1, 0.5)], "b.jpg")
GROUPS = {"astride": ["ride", "sit on"], "has": ["wear"], "near": ["above", "behind"]}
HIERARCHY = Hierarchy(GROUPS, [name for group in GROUPS.values() for name in group])
PHOTO = Photo(np.full((80, 100, 3), 200, np.uint8), (200, 160))  # Decoded at half its size.


def lit_boxes(page, side):
    """Where on the screen they are, in the pixels of PHOTO."""
    ((left, top, right, _),) = page.rectangles(f"#{side} img")
    script = """return [...document.querySelectorAll(arguments[0])].map((node) => {
      const { x, y, width, height } = node.getBBox(), { e, f } = node.getScreenCTM();
      return [e + x, f + y, e + x + width, f + y + height];
    })"""  # Firefox's rectangles would include the stroke.
    boxes = page.driver.execute_script(script, f"#{side} svg.lit .box:not(.under)")
    boxes = np.reshape(boxes, (-1, 4)) - [left, top] * 2
    return sorted(np.round(boxes * PHOTO.size[0] / (right - left)).tolist())


def as_dataset(graphs):
    return Dataset.from_graphs(graphs, reduce(Vocabulary.union, [x.vocabulary for x in graphs]))


@pytest.fixture
def view(browser, tmp_path):
    """Opens a page of these graphs, or the one that is there."""

    def view(*graphs, hierarchy=HIERARCHY, truth=None, size=DESKTOP):
        with Viewer(tmp_path, hierarchy, truth=truth and as_dataset(truth)) as writer:
            for graph in graphs:
                writer.add(graph, PHOTO)
        browser.open(writer.path, size).point_at("h1")
        return browser

    return view


def test_pointing_or_focusing_lights_up_the_boxes_on_both_sides(view):
    page = view(PREDICTION, truth=[TRUTH])
    assert lit_boxes(page, "prediction") == []
    page.point_at("#prediction .relation")
    assert lit_boxes(page, "prediction") == lit_boxes(page, "truth") == sorted([PERSON, HAT])
    assert page.triplets("#truth .relation.lit") == ["person wear hat"]
    page.point_at("h1")
    assert lit_boxes(page, "prediction") == []
    page["#prediction .relation"].send_keys(Keys.TAB)
    assert lit_boxes(page, "prediction") == sorted([PERSON, HORSE])
    assert lit_boxes(page, "truth") == []


def test_a_mask_covers_its_own_pixels(view):
    pixels = np.random.default_rng(0).random((8, 10)) < 0.6
    pixels[:, 2:4] = True  # One run fills several columns.
    mask = encode_mask(pixels.repeat(20, axis=0).repeat(20, axis=1))
    page = view(replace(TRUTH, object_columns={"mask": np.array([None, mask, None])}))
    script = """const [tint, ...others] = document.querySelectorAll(".tint");
      return others.length
        || arguments[0].map(([y, x]) => tint.isPointInFill(new DOMPoint(x, y)))"""
    centres = 20 * np.argwhere(np.ones_like(pixels)) + 10.5
    assert page.driver.execute_script(script, centres.tolist()) == pixels.ravel().tolist()
    assert page.rectangles(".tint") == pytest.approx(page.rectangles(".photo img"), abs=1)


def test_a_prediction_on_a_resized_photo_is_scaled(view):
    small = PREDICTION.resized((200, 160), (100, 80))
    page = view(small, truth=[replace(TRUTH, width=200, height=160)])
    page.point_at("#truth .hit")
    assert lit_boxes(page, "prediction") == lit_boxes(page, "truth") == sorted([PERSON, HAT])


def test_hits_follow_the_level_and_the_slider(view):
    page = view(PREDICTION, truth=[TRUTH])
    listed = ["person wear hat", "person sit on horse 1", "hat above horse 2"]
    assert page.triplets("#prediction") == listed
    assert page.triplets("#prediction .hit") == listed[:1]
    assert page.triplets("#truth .missed") == ["person ride horse", "hat above horse"]
    page["label:has([value=parent])"].click()
    assert page.triplets("#prediction .hit") == ["person has hat", "person astride horse 1"]
    assert "astride" in page.texts("#prediction svg text")
    assert page.triplets("#truth .missed") == ["hat near horse"]
    page["#slider"].send_keys(Keys.END, Keys.PAGE_DOWN)
    assert 0.5 < float(page["#floor"].text) < 0.9
    assert page.triplets("#prediction") == page.triplets("#truth .hit") == ["person has hat"]


def test_search_picks_images_and_relations(view):
    page = view(PREDICTION, OTHER)
    page["#object"].send_keys("HOR")
    assert page.triplets("#prediction") == ["person sit on horse 1", "hat above horse 2"]
    page["#predicate"].send_keys("above")
    assert page.triplets("#prediction") == ["hat above horse 2"]
    assert page["#summary"].text == "1 of 2 images"
    page = view()
    page["#subject"].send_keys("car")  # A class of its own, so not the start of "cart".
    assert page["#nothing"].is_displayed()
    page["#subject"].send_keys("t")
    assert (page["#name"].text, page.triplets("#prediction")) == ("b.jpg", ["cart behind car"])


def test_the_hits_add_up_to_the_recall_that_is_evaluated(view):
    scenes = [replace(random_scene(seed), file_name=str(seed)) for seed in range(0, 30, 5)]
    truth = as_dataset(scenes)
    predictions = [noisy_prediction(graph).select_relations(slice(0, None, 3)) for graph in truth]
    scorer = Scorer(GroundTruth(truth))
    for index, graph in enumerate(predictions):
        scorer.add(index, graph)
    page = view(*predictions, hierarchy=None, truth=list(truth))
    found, wanted = np.array([text.split("/") for text in page.texts("#strip b")], int).T
    assert 0 < found.sum() < wanted.sum()
    assert 100 * (found / wanted).mean() == pytest.approx(
        scorer.results()["vg150"].figures()["R@100"]
    )


def test_names_stay_text_and_the_page_loads_nothing(view, tmp_path):
    names = [*AWKWARD_NAMES, "__proto__"]
    objects = [(name, [9 * i, 9 * i, 9 * i + 40, 9 * i + 30]) for i, name in enumerate(names)]
    name = "<!--<script><img src=x onerror=alert(1)>.png"
    graph = scene(objects, [(i, name, i - 1, 1 / i) for i, name in enumerate(names) if i], name)
    Image.fromarray(PHOTO.pixels).save(tmp_path / name)
    write_jsonl(path := tmp_path / "graphs.jsonl", [graph], graph.vocabulary)
    command = ["visualize", path, "--ground-truth", path, "--output", tmp_path]
    assert main(list(map(str, command))) == 0
    page = view()
    assert page["#name"].text == name
    assert page.texts("#prediction .chip") == page.texts("#truth .chip") == names
    assert page.texts("#prediction .hit .pill") == names[1:]
    assert set(page.texts("#prediction svg text")) == set(names)
    assert page["#prediction img"].get_property("naturalWidth") == 100
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []
    page["#subject"].send_keys("</script>")
    assert page.triplets("#prediction") == ["</script> </script> <script>"]


def test_ground_truth_alone_has_no_scores_and_an_empty_prediction_is_one(view, tmp_path):
    write_jsonl(tmp_path / "truth.jsonl", [TRUTH], TRUTH.vocabulary)
    main(["visualize", str(tmp_path / "truth.jsonl"), "--output", str(tmp_path)])
    page = view()
    assert page.triplets("#truth") == TRUTH.to_sentences()
    assert not page["#slider"].is_displayed()
    assert view(scene([]), scene([])).texts("#prediction .note") == ["No relations."]


def test_a_relation_that_stepped_back_hits_as_a_parent_only(view):
    graph = PREDICTION.select_relations(slice(1))
    graph = replace(graph, predicates=np.array([-1]), parents=np.array(["astride"], object))
    page = view(graph, truth=[TRUTH])
    assert (page.texts(".pill.hollow"), page.texts(".hit")) == (["astride"], [])
    page["label:has([value=parent])"].click()
    assert page.triplets("#truth .hit") == ["person astride horse"]


def test_many_images_go_on_in_linked_pages(view, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "PAGE_IMAGES", 2)
    graphs = [replace(OTHER, file_name="clip.mp4", frame=frame) for frame in range(5)]
    page = view(*graphs)
    page["#later"].click()
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert page["#moment"].text == "frame 3"
    assert page.driver.current_url.endswith("index-2.html#4")
    page.driver.refresh()
    assert page["#moment"].text == "frame 3"
    page["#later"].click()
    assert (page["#earlier"].is_displayed(), page["#later"].is_displayed()) == (True, False)
    view(*graphs[:4])
    assert sorted(tmp_path.iterdir()) == sorted(viewer.viewer_pages(tmp_path))
    assert len(viewer.viewer_pages(tmp_path)) == 3  # Two pages, and their search file.
    view(*graphs[:2])
    assert [path.name for path in tmp_path.iterdir()] == ["index.html"]


def test_search_finds_a_name_in_any_grammatical_form(view):
    rider = scene([("man", PERSON), ("horse", HORSE)], [(0, "ride", 1, 0.5)], "c.jpg")
    page = view(PREDICTION, rider)
    for typed in ("ridi", "is Riding a", "sits on"):
        page.type("#predicate", typed)
        expected = "person sit on horse 1" if "sit" in typed else "man ride horse"
        assert (page.triplets("#prediction"), page["#place"].text) == ([expected], "1 of 1"), typed
    page = view()
    page.type("#subject", "men")
    page.type("#object", "horses")
    assert page.triplets("#prediction") == ["man ride horse"]


def test_search_and_totals_cover_the_other_pages(view, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "PAGE_IMAGES", 1)
    page = view(OTHER, PREDICTION, truth=[TRUTH, OTHER, replace(TRUTH, file_name="c.jpg")])
    page.wait_for(lambda: "All pages: 2 of 7 relations" in page["#summary"].text)
    page.type("#predicate", "sits on")
    assert page["#nothing"].text == "No image on this page has such a relation."
    page["#elsewhere a"].click()
    page.wait_for(lambda: page.triplets("#prediction") == ["person sit on horse 1"])
    assert not page["#elsewhere"].is_displayed()
    (tmp_path / viewer.SEARCH_FILE).unlink()
    view().type("#predicate", "sits on")
    assert "on this page has such a relation. Searching the others needs" in page["#nothing"].text


def test_every_suggestion_finds_something(view):
    lone = scene([("tree", HAT)], file_name="c.jpg")
    page = view(PREDICTION, lone)

    def suggested():
        script = "return [...document.querySelectorAll('datalist option')].map((o) => o.value)"
        return page.driver.execute_script(script)

    assert suggested() == ["hat", "person", "above", "sit on", "wear", "hat", "horse"]
    page["label:has([value=parent])"].click()
    assert suggested() == ["hat", "person", "astride", "has", "near", "hat", "horse"]


CUP, KITE = [150, 0, 170, 30], [100, 0, 140, 40]
MISSED = scene(
    [("person", PERSON), ("horse", HORSE), ("hat", HAT), ("cup", CUP), ("kite", KITE)],
    [(0, "wear", 2), (0, "ride", 1), (2, "above", 1), (3, "above", 1), (4, "behind", 0)],
)
LOW_KITE = [100, 25, 140, 65]
MISSING = scene(
    [("person", PERSON), ("horse", HORSE), ("hat", HAT), ("mug", CUP), ("kite", LOW_KITE)],
    [(0, "wear", 2, 0.9), (0, "sit on", 1, 0.5), (3, "above", 1, 0.4), (4, "behind", 0, 0.3)],
)


def test_a_miss_says_why_and_lights_the_nearest_prediction(view):
    page = view(MISSING, truth=[MISSED])
    assert page.texts(".cause") == ["predicate", "pair", "class", "box"]
    nearest = [[PERSON, HORSE], [HAT, HORSE], [CUP, HORSE], [LOW_KITE, PERSON]]
    for row, boxes in enumerate(nearest, 2):
        page.point_at(f"#truth .relation:nth-child({row})")
        assert lit_boxes(page, "prediction") == sorted(boxes)
    assert page["#truth .why"].text == "Missed: no box matches the subject, or none the object."
    page.type("#predicate", "ride")
    assert page.triplets("#prediction") == []
    page.point_at("#truth .relation")
    assert page.triplets("#prediction .lit") == ["person sit on horse"]
    assert lit_boxes(page, "prediction") == sorted([PERSON, HORSE])


def test_misses_are_filtered_by_their_cause(view):
    page = view(OTHER, MISSING, truth=[MISSED, OTHER])
    Select(page["#outcome"]).select_by_visible_text("Missed (4)")
    assert (page["#place"].text, len(page.triplets("#truth"))) == ("1 of 1", 4)
    Select(page["#outcome"]).select_by_visible_text("Missed: class (1)")
    assert page.triplets("#truth") == ["cup above horse"]


def test_the_totals_are_those_of_evaluate(view, tmp_path, capsys):
    """The true predicates lack "sit on". One photo is damaged, and one image is not predicted."""
    truths = [replace(TRUTH, file_name=name, width=200, height=160) for name in "abcd"]
    graphs = [replace(PREDICTION, file_name=name, width=200, height=160) for name in "abc"]
    tall = PREDICTION.boxes.copy()
    tall[2, 1] = -50  # The hat would match if it were clipped to the image.
    graphs[2] = replace(graphs[2], boxes=tall)
    (tmp_path / "b").write_text("not a photo")
    write_jsonl(truth := tmp_path / "truth" / "graphs.jsonl", truths, TRUTH.vocabulary)
    write_jsonl(path := tmp_path / "graphs.jsonl", graphs, PREDICTION.vocabulary)
    HIERARCHY.save(groups := tmp_path / "groups.json")
    options = f"--ground-truth {truth} --hierarchy {groups}"
    main(f"evaluate --predictions {path} {options} --json".split())
    result = json.loads(capsys.readouterr().out)
    assert main(f"visualize {path} {options} --output {tmp_path}".split()) == 1
    page = view()
    assert "Found 2 of 12 relations" in page["#summary"].text
    page["label:has([value=parent])"].click()
    assert "Found 5 of 12 relations" in page["#summary"].text
    assert [result["R@100"], result["parent-R@100"]] == pytest.approx([200 / 12, 500 / 12])


def test_a_trimmed_file_says_so_and_blames_no_detector(view):
    page = view(replace(MISSING, trimmed=True), OTHER, truth=[MISSED, OTHER])
    assert "for 1 of the 2 images are trimmed" in page["#trimmed"].text
    assert "--top-k 100 --min-score 0" in page["#trimmed"].text
    assert "(trimmed)" in page["#summary"].text
    assert page.texts(".cause") == ["predicate", "trimmed", "trimmed", "trimmed"]


def test_the_arrow_keys_move_on_after_a_click_on_parent_and_a_reload_loses_nothing(view):
    page = view(PREDICTION, replace(PREDICTION, file_name="b.jpg"), OTHER, truth=[TRUTH])
    page.type("#subject", "person")
    page["#slider"].send_keys(Keys.END, Keys.PAGE_DOWN)
    page["label:has([value=parent])"].click()
    page.press(Keys.RIGHT)
    for _ in range(2):
        assert (page["#name"].text, page["#place"].text) == ("b.jpg", "2 of 2")
        assert page.triplets("#prediction") == ["person has hat"]
        page.driver.refresh()


def test_clips_stay_apart_and_a_phone_shows_the_time_and_the_frame(view):
    frames = [
        replace(
            OTHER, file_name=f"{'holiday/' * 9}{name}.mp4", frame=frame, extras={"time": frame / 24}
        )
        for name in "ab"
        for frame in (1620, 1632)
    ]
    page = view(*frames, PREDICTION, size=PHONE)
    assert page.texts("#strip h4") == ["a.mp4", "b.mp4", "Photos"]
    assert page.texts("#strip time") == ["1:07.5", "1:08"] * 2
    assert page["#moment"].text == "1:07.5, frame 1620"
    assert page.shows_whole("#moment, #next, header")


def test_a_page_of_the_users_own_is_never_replaced(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match=r"your own .*index\.html"):
        Viewer(tmp_path)


def ride(time, *predicates, name="a.mp4"):
    """A frame in which the horse comes first or last, by turns."""
    objects = [("person", PERSON), ("horse", HORSE)][:: (-1) ** time]
    person, tracks = time % 2, {"track": [3, 9][:: (-1) ** time]}
    relations = [(person, predicate, 1 - person, 0.5) for predicate in predicates]
    fields = {"frame": 25 * time, "extras": {"time": time}, "object_columns": tracks}
    return scene(objects, relations, name, **fields)


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_timeline_shows_a_videos_events_and_leads_to_their_frames(view, size):
    shown = ["behind", "behind", *["ride"] * 5, "behind", "behind"]
    graphs = [*map(ride, range(9), shown), ride(0, "wear", name="b.mp4"), OTHER]
    page = view(*graphs, size=size)
    assert page.triplets("#events li") == ["person 3 behind horse 9", "person 3 ride horse 9"]
    assert page.texts("#axis time") == ["0:00", "0:02", "0:04", "0:06", "0:08"]
    ticks, bars = (page.rectangles(x)[:, ::2] for x in ("#axis time", "#events button"))
    places = np.interp([[0, 1], [7, 8], [2, 6]], [0, 2, 4, 6, 8], ticks.mean(1))
    np.testing.assert_allclose(bars, places + np.array([-4, 4]), atol=1)
    assert page.shows_whole("#timeline, #events .end, #events button, #axis time")

    page["#events li:last-child button"].click()
    assert page["#moment"].text == "0:04, frame 100"
    assert page.triplets("#events .now") == ["person 3 ride horse 9"]
    page["#next"].click()
    for end in ("#prediction .end", "#events .end"):
        assert object_color(0, 3) in page[end].get_dom_attribute("style")
    page["#events li:first-child button:last-child"].send_keys(Keys.ENTER)
    assert page["#moment"].text == "0:07, frame 175"

    page.type("#predicate", "riding")
    assert page.texts("#tally") == ["1 event"]
    page.type("#predicate", "wear")
    assert page.triplets("#events li") == ["person 3 wear horse 9"]
    page.type("#predicate", "behind")
    page["#strip button:last-child"].click()
    assert not page["#timeline"].is_displayed()
