from hier_sgg import configure_from_data, load_config
from hier_sgg.structures import SceneGraph, Vocabulary, write_jsonl


def test_a_config_may_ask_for_more_groups_than_the_data_has_predicates(tmp_path):
    vocabulary = Vocabulary(("brick",), ("on", "beside", "under"))
    boxes, relations = [[0, 0, 5, 5], [0, 5, 5, 9]], [[0, 1, 0], [0, 1, 1], [1, 0, 2]]
    graphs = [SceneGraph.build(vocabulary, f"{i}.jpg", boxes, [0, 0], relations) for i in range(12)]
    write_jsonl(tmp_path / "train.jsonl", graphs, vocabulary)
    cfg = load_config("layout/best.yaml", ["DATASETS.TRAIN", str(tmp_path / "train.jsonl")])
    assert cfg.MODEL.HIERARCHY.NUM_GROUPS > 3
    configure_from_data(cfg)
    assert sorted(cfg.MODEL.DATA.PARENTS) == ["beside", "on", "under"]
