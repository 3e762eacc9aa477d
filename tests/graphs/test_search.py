import json

import pytest

from hier_sgg import InputError, search
from hier_sgg.cli import main
from hier_sgg.graphs.search import SearchIndex, remembering
from hier_sgg.graphs.search.query import parse

NO_ENCODER = "/no/such/encoder"
SCENES = """
man|riding|horse  girl|sitting on|pony  woman|feeding|horse  man|on|cow  person|beside|horse
dog|chasing|cat  cat|chasing|dog  mouse|chased by|cat  lamp|above|table  lamp|below|table
man|wearing|hat  woman|in|dress  cap|on|boy  hat|on|table  man|in|car  hot dog|on|plate
cup|left of|bowl  boy|pushing|cart  horse|pulling|cart  man|standing on|bench  chef|cutting|cake
car|parked by|tree  dog|walking up|stairs  man|without|helmet  animal|eating|grass
child|running through|field
"""


def line(name, *relations, score=1.0, **more):
    objects, edges = [], []
    for subject, predicate, target in (text.split("|") for text in relations):
        pair = {"subject": len(objects), "object": len(objects) + 1}
        edges.append(pair | {"predicate": predicate, "score": score})
        objects += [{"label": label, "box": [0, 0, 9, 9]} for label in (subject, target)]
    return {"file_name": name, "objects": objects, "relations": edges, **more}


def write(folder, *lines):
    path = folder / "predictions.jsonl"
    path.write_text("".join(json.dumps(one) + "\n" for one in lines))
    return path


def names(query, source, **options):
    return [match.file_name for match in search(query, source, encoder=NO_ENCODER, **options)]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    scenes = SCENES.strip().replace("\n", "  ").split("  ")
    lines = [line(text.replace("|", " "), text) for text in scenes]
    return SearchIndex(write(tmp_path_factory.mktemp("scenes"), *lines), encoder=NO_ENCODER)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("person on a horse", "man riding horse, girl sitting on pony"),
        ("People ON horses.", "man riding horse, girl sitting on pony"),
        ("horse under person", "man riding horse, girl sitting on pony"),
        ("a horse ridden by a man", "man riding horse"),
        ("man rides a horse", "man riding horse"),
        ("child on top of an animal", "girl sitting on pony"),
        ("person riding", "man riding horse"),
        ("riding a horse", "man riding horse, girl sitting on pony"),
        ("horse on person", ""),
        ("person under horse", ""),
        ("horse next to a man", "person beside horse"),
        ("dog chasing cat", "dog chasing cat"),
        ("cat chased by dog", "dog chasing cat"),
        ("the cat is being pursued by a dog", "dog chasing cat"),
        ("cat chasing something", "cat chasing dog, mouse chased by cat"),
        ("mouse chasing cat", ""),
        ("person chasing horse", ""),
        ("lamp over table", "lamp above table"),
        ("lamp underneath table", "lamp below table"),
        ("table below lamp", "lamp above table"),
        ("bowl to the right of a cup", "cup left of bowl"),
        ("bowl on the left side of a cup", ""),
        ("wearing clothes", "man wearing hat, woman in dress, cap on boy"),
        ("man in a hat", "man wearing hat"),
        ("hat on a person", "man wearing hat, cap on boy"),
        ("man wearing car", ""),
        ("man wearing helmet", ""),
        ("man not wearing hat", ""),
        ("on a table", "hat on table, lamp above table"),
        ("* pulling cart", "horse pulling cart"),
        ("man sitting on bench", ""),
        ("person slicing dessert", "chef cutting cake"),
        ("tree near vehicle", "car parked by tree"),
        ("dog walking down stairs", ""),
        ("woman * horse", "woman feeding horse, person beside horse"),
        ("dog", "dog chasing cat, cat chasing dog, dog walking up stairs, animal eating grass"),
        ("kid on the grass", "child running through field"),
        ("man on car", ""),
        ("food on plate", "hot dog on plate"),
        ("cow", "man on cow, animal eating grass"),
    ],
)
def test_what_a_query_finds_and_in_which_order(index, query, expected, caplog):
    assert ", ".join(match.file_name for match in index.search(query)) == expected
    assert not caplog.records  # The encoder was not asked.


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("man on horse and man wearing hat", "(man, on, horse) (man, wearing, hat)"),
        ("man on horse, wearing a hat", "(man, on, horse) (man, wearing, hat)"),
        ("man in a red hat riding a horse", "(man, in, red hat) (man or red hat, riding, horse)"),
        ("a group of men in front of a building", "(men, in front of, building)"),
        ("woman watches tv", "(woman, watches, tv)"),
        ("watch on hand", "(watch, on, hand)"),
        ("man holding fishing rod", "(man, holding, fishing rod)"),
        ("parking meter near tall building", "(parking meter, near, tall building)"),
        ("man painting", "(man, painting, *)"),
        ("man wearing top", "(man, wearing, top)"),
        ("knife on orange", "(knife, on, orange)"),
        ("dog nuzzles cat", "(dog, nuzzles, cat)"),
        ("photos of a black and white dog on grass", "(black white dog, on, grass)"),
        ("cup of tea on the back of a truck", "(cup of tea, on back of, truck)"),
        ("man quickly riding bike", "(man, riding, bike)"),
        ("* * dog", "(*, *, dog)"),
        ("left of anything", "(*, left of, *)"),
        ("Mann reitet auf Pferd", "(mann, reitet auf, pferd)"),
    ],
)
def test_how_a_query_is_read(query, expected):
    patterns = parse(query, {"mann", "pferd"}, {"on", "reitet auf"})
    assert " ".join(map(str, patterns)) == expected


@pytest.mark.parametrize("query", ["", " , ", "the", "dog " * 201])
def test_an_empty_or_endless_query_is_refused(index, query):
    with pytest.raises(InputError, match="the query"):
        index.search(query)


def test_a_score_is_the_triplets_times_the_fit_of_its_words(tmp_path):
    sure = line("sure", "girl|riding|horse", score=0.8)
    sure["objects"][0]["score"] = 0.5
    path = write(tmp_path, line("empty"), line("unsure", "child|on|horse", score=0.1), sure)
    scores = [(match.file_name, match.score) for match in search("child on horse", path)]
    assert scores == [("sure", pytest.approx(0.4 * 0.9 * 0.9)), ("unsure", pytest.approx(0.1))]
    assert names("child on horse", path, limit=1) == ["sure"]


def test_several_relations_must_share_a_photo(tmp_path):
    both = line("both", "dog|near|tree", "man|wearing|hat", "man|riding|horse")
    path = write(tmp_path, line("a", "man|riding|horse"), line("b", "man|wearing|hat"), both)
    (match,) = search("man on horse and man wearing hat", path)
    assert (match.file_name, match.predicate) == ("both", "riding")
    assert [relation.index for relation in match.relations] == [2, 1]


def test_the_closest_photos_rank_by_how_much_of_the_query_they_have(tmp_path):
    scenes = {
        "nothing": ["cup|on|desk"],
        "man": ["man|near|tree"],
        "things": ["horse|behind|man"],
        "all": ["man|riding|horse"],
    }
    path = write(tmp_path, *(line(name, *relations) for name, relations in scenes.items()))
    matches = search("man riding horse", path, closest=True)
    assert [(match.score, str(match.relations[0])) for match in matches] == [
        (1, "man riding horse"),
        (2 / 3, "man and horse"),
        (1 / 3, "man"),
    ]
    hits = str(tmp_path / "hits")
    assert main(["search", "man riding horse", str(path), "--closest", "--output", hits]) == 0


def test_stored_parents_unnamed_objects_and_relations_that_stepped_back(tmp_path):
    child, back = line("child", "robot|welding|frame"), line("back", "robot|works|frame")
    child["relations"][0] |= {"parent": "works", "parent_score": 1}
    back["relations"][0] |= {"parent": "works", "parent_score": 1, "level": "parent"}
    del back["objects"][1]["label"]
    path = write(tmp_path, child, back)
    matches = search("robot works", path, encoder=NO_ENCODER)
    assert [str(match.relations[0]) for match in matches] == [
        "robot works object",
        "robot welding frame",
    ]
    assert names("frame", path) == ["child"]


def test_a_lasting_relation_is_one_match_in_each_clip(tmp_path):
    scores = {0: 0.5, 1: 0.5, 2: 0.9, 4: 0.5, 12: 0.7, 13: 0.7}  # Frame 3 is a flicker.
    frames = [
        line(clip, *["man|riding|horse"][: n in scores], score=scores.get(n), frame=n, time=n / 2)
        for n in range(15)
        for clip in ("a.mp4", "b.mp4")
    ]
    write(tmp_path, *frames)
    (tmp_path / "events.jsonl").write_text("{}\n")
    stretches = [(m.file_name, m.time, m.start, m.end) for m in search("riding", tmp_path)]
    assert stretches == [
        (clip, *times) for times in [(1, 0, 2), (6, 6, 6.5)] for clip in ("a.mp4", "b.mp4")
    ]


def test_a_changed_file_or_a_damaged_cache_gives_no_old_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("HIER_SGG_CACHE", str(tmp_path / "cache"))
    assert names("dog", write(tmp_path, line("a", "dog|on|bed"))) == ["a"]
    path = write(tmp_path, line("a", "cat|on|bed"))
    assert names("dog", path) == []
    for file in (tmp_path / "cache" / "search").iterdir():
        file.write_bytes(file.read_bytes()[:5])
    assert names("cat", path) == ["a"]


def test_names_are_embedded_once(tmp_path, tiny_encoder, monkeypatch):
    path, asked, embed = write(tmp_path, line("a", "gasket|on|flange")), [], remembering.embed
    monkeypatch.setattr(remembering, "embed", lambda *args: asked.append(args[0]) or embed(*args))
    for word in "sprocket", "widget":
        search(word, path, encoder=tiny_encoder)
    assert asked == [("flange", "gasket")]


def test_vectors_find_a_word_that_no_table_has(tmp_path, real_encoder):
    path = write(tmp_path, line("a", "microscope|on|table"), line("b", "cup|on|table"))
    assert [match.file_name for match in search("microscopy on table", path)] == ["a"]


def test_without_the_encoder_a_rare_word_finds_nothing_and_says_why(tmp_path, caplog):
    assert names("sprocket", write(tmp_path, line("a", "dog|on|bed"))) == []
    assert "'sprocket' were not looked for" in caplog.text


def test_the_command_prints_the_agreed_fields(tmp_path, capsys):
    write(tmp_path, line("a.jpg", "man|on|horse"), line("b.mp4", "boy|on|pony", frame=9, time=63.5))
    assert main(["search", "person on a horse", str(tmp_path), "--json"]) == 0
    photo, video = json.loads(capsys.readouterr().out)["matches"]
    assert photo.items() >= {"file_name": "a.jpg", "subject": "man", "object": "horse"}.items()
    assert "time" not in photo
    assert (video["predicate"], video["time"]) == ("on", 63.5)
    main(["search", "boy on pony", str(tmp_path)])
    assert capsys.readouterr().out == "1.000  b.mp4 1:03  boy on pony\n"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("man under horse", "Between these things it has: man on horse (1)"),
        ("giraffe", "Its commonest relations are: "),
        ("on a giraffe", "Its commonest relations are: "),
        ("man on horse, dog on bed", "never all in one image"),
    ],
)
def test_the_command_says_what_the_file_has_instead(tmp_path, capsys, caplog, query, message):
    write(tmp_path, line("a", "man|on|horse"), line("b", "dog|on|bed"))
    assert main(["search", query, str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"matches": []}
    assert message in caplog.text


def test_a_file_without_relations(tmp_path, caplog):
    assert main(["search", "dog on bed", str(write(tmp_path, line("a")))]) == 0
    assert "no relations" in caplog.text


def test_the_viewer_has_only_the_matches_and_spares_other_pages(tmp_path):
    write(tmp_path, line("one.jpg", "man|on|horse", "cup|on|desk"), line("two.jpg", "dog|on|bed"))
    page = tmp_path / "hits" / "index.html"
    page.parent.mkdir()
    page.write_text("mine")
    command = ["search", "person on horse", str(tmp_path), "--output", str(page.parent)]
    with pytest.raises(SystemExit, match="--force"):
        main(command)
    assert page.read_text() == "mine"
    assert main([*command, "--force"]) == main(command) == 0
    assert page.read_text().count('"pair":[') == 1
    assert "one.jpg" in page.read_text()
    assert "two.jpg" not in page.read_text()
    assert '"desk"' not in page.read_text()
