from hier_sgg.annotations import Dataset, open_dataset
from hier_sgg.annotations.spelling import derive_vocabulary
from hier_sgg.annotations.vg_h import build_vg_h, commonest_names, cut_to, vg_h_vocabulary
from hier_sgg.structures import SceneGraph, Vocabulary


def test_the_rule_ranks_merged_names_and_drops_meaningless_ones():
    objects = {"clouds": 6, "cloud": 3, "pants": 7, "pant": 1, "dog": 5}
    predicates = {"no": 90, "and": 80, "white": 70, "wears": 3, "wearing a": 4, "on": 6, "at": 1}
    expected = Vocabulary(("cloud", "pants"), ("wearing", "on"))
    assert derive_vocabulary(objects, predicates, 2, 2) == expected


def test_the_shipped_names_are_what_the_rule_makes_of_the_real_counts(real_data):
    def counts(name):
        lines = (real_data / "vg_raw" / name).read_bytes().decode().removesuffix("\n").split("\n")
        return {name: int(count) for name, count in (line.rsplit("\t", 1) for line in lines)}

    both = counts("object_counts_top5000.tsv"), counts("predicate_counts.tsv")
    assert derive_vocabulary(*both, 150, 275) == vg_h_vocabulary()


def test_building_cuts_merges_and_splits(tmp_path):
    raw = Vocabulary(("gargoyle", "men", "horses"), ("are alongside", "alongside", "by", "no"))
    boxes = [[0, 0, 1, 1], [0, 0, 2, 2], [0, 0, 3, 3]]
    relations = [(0, 1, 2), (1, 2, 0), (1, 2, 1), (1, 2, 3), (1, 1, 2), (2, 1, 2)]
    graphs = [
        SceneGraph.build(raw, f"{i}.jpg", boxes, [0, 1, 2], relations) for i in range(1582, 1603)
    ]
    graphs.append(SceneGraph.build(raw, "5.jpg", boxes, [0, 1, 2], relations[:1]))

    counts = build_vg_h(Dataset.from_graphs(graphs, raw), tmp_path / "a")
    assert counts["train"] == {"images": 14, "objects": 28, "relations": 28}
    train, test = (open_dataset(tmp_path / "a" / f"{split}.jsonl") for split in ("train", "test"))
    assert (len(test.vocabulary.objects), len(test.vocabulary.predicates)) == (150, 275)
    assert test[0].label_names == ["man", "horse"]
    assert test[0].boxes.tolist() == boxes[1:]
    assert (test[0].pairs.tolist(), test[0].predicate_names) == (
        [[0, 1], [1, 0]],
        ["alongside", "by"],
    )
    names = sorted(graph.file_name for graph in [*train, *test])
    assert names == [f"{i}.jpg" for i in range(1582, 1603) if i != 1592]

    build_vg_h(Dataset.from_graphs(graphs[::-1], raw), tmp_path / "b")
    again = open_dataset(tmp_path / "b" / "test.jsonl")
    assert {graph.file_name for graph in again} == {graph.file_name for graph in test}


def test_another_data_set_is_cut_to_its_own_commonest_names():
    raw = Vocabulary(("dog", "dogs", "mat", "yak"), ("sits on", "sitting on", "near", "white"))
    boxes = [[0, 0, 1, 1]] * 3
    scenes = [
        ([0, 2, 3], [(0, 1, 1), (0, 1, 0), (2, 1, 1)]),
        ([1, 2, 2], [(0, 2, 0), (0, 1, 1)]),
        ([0, 2, 2], [(0, 1, 2), (0, 1, 3)]),
    ]
    graphs = [SceneGraph.build(raw, f"{i}.jpg", boxes, *scene) for i, scene in enumerate(scenes)]
    data = Dataset.from_graphs(graphs, raw)
    vocabulary = commonest_names(data, objects=2, predicates=1)
    assert vocabulary == Vocabulary(("mat", "dog"), ("sitting on",))
    first, second = cut_to(vocabulary, data)
    assert (first.label_names, first.pairs.tolist()) == (["dog", "mat"], [[0, 1]])
    assert second.label_names == ["dog", "mat", "mat"]
    assert second.predicate_names == ["sitting on"] * 2
