"""The viewer, in headless Chromium."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from tests.visualization.scenes import AWKWARD_NAMES, noisy_prediction, random_scene, scene

from hier_sgg.annotations import Dataset
from hier_sgg.annotations.images import Photo
from hier_sgg.cli import main
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.metrics import GroundTruth, Scorer
from hier_sgg.structures import write_jsonl
from hier_sgg.visualization import Viewer, viewer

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


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(shutil.which, ["google-chrome", "chromium", "chromium-browser"]), None)
    if not chromium or not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which(chromium)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage window-size=1400,1000"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((n) => n.textContent)"
        return self.driver.execute_script(script, selector)

    def triplets(self, rows):
        words = self.texts(f"{rows} :is(.end, .pill)")
        return [" ".join(words[i : i + 3]) for i in range(0, len(words), 3)]

    def point_at(self, selector):
        ActionChains(self.driver, duration=0).move_to_element(self[selector]).perform()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def lit_boxes(self, side):
        """Where on the screen they are, in the pixels of PHOTO."""
        photo, boxes = self[f"#{side} img"].rect, []
        for node in self.driver.find_elements("css selector", f"#{side} svg.lit .box:not(.under)"):
            x, y = node.rect["x"] - photo["x"], node.rect["y"] - photo["y"]
            box = np.array([x, y, x + node.rect["width"], y + node.rect["height"]])
            boxes.append(box * PHOTO.size[0] / photo["width"])
        return sorted(np.round(boxes).tolist())


@pytest.fixture
def view(browser, tmp_path):
    """Opens a page of these graphs, or the one that is there. The page must log no error."""

    def view(*graphs, hierarchy=HIERARCHY, truth=None):
        truth = truth and Dataset.from_graphs(truth, truth[0].vocabulary)
        with Viewer(tmp_path, hierarchy, truth=truth) as writer:
            for graph in graphs:
                writer.add(graph, PHOTO)
        browser.get(writer.path.as_uri())
        Page(browser).point_at("h1")
        return Page(browser)

    yield view
    assert browser.get_log("browser") == []


def test_pointing_or_focusing_lights_up_the_boxes_on_both_sides(view):
    page = view(PREDICTION, truth=[TRUTH])
    assert page.lit_boxes("prediction") == []
    page.point_at("#prediction .relation")
    assert page.lit_boxes("prediction") == page.lit_boxes("truth") == sorted([PERSON, HAT])
    assert page.triplets("#truth .relation.lit") == ["person wear hat"]
    page.point_at("h1")
    assert page.lit_boxes("prediction") == []
    page["#prediction .relation"].send_keys(Keys.TAB)
    assert page.lit_boxes("prediction") == sorted([PERSON, HORSE])
    assert page.lit_boxes("truth") == []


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
    page.driver.refresh()
    page["#subject"].send_keys("car")  # A class of its own, so not the start of "cart".
    assert page["#nothing"].is_displayed()
    page["#subject"].send_keys("t")
    assert (page["#name"].text, page.triplets("#prediction")) == ("b.jpg", ["cart behind car"])


def test_the_hits_add_up_to_the_recall_that_is_evaluated(view):
    scenes = [replace(random_scene(seed), file_name=str(seed)) for seed in range(0, 30, 5)]
    vocabulary = scenes[0].vocabulary
    for graph in scenes:
        vocabulary = vocabulary.union(graph.vocabulary)
    truth = Dataset.from_graphs(scenes, vocabulary)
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
    assert page["#name"].text == "clip.mp4, frame 3"
    assert page.driver.current_url.endswith("index-2.html#4")
    page.driver.refresh()
    assert page["#name"].text == "clip.mp4, frame 3"
    page["#later"].click()
    assert (page["#earlier"].is_displayed(), page["#later"].is_displayed()) == (True, False)
    view(*graphs[:4])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["index-2.html", "index.html"]


def test_a_page_of_the_users_own_is_never_replaced(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match=r"your own .*index\.html"):
        Viewer(tmp_path)
