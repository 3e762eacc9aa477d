from dataclasses import replace
from pathlib import Path

from tests.training.runs import PIXELS, results
from tests.visualization.scenes import scene, write_video

from hier_sgg.data.splits import load_splits
from hier_sgg.structures import read_jsonl, write_jsonl
from hier_sgg.training import train

PATCH = scene([("patch", [0, 0, 16, 16]), ("wall", [0, 0, 96, 48])], [(0, "on", 1)])


def annotate(path, videos, frames):
    graphs = [replace(PATCH, file_name=name, frame=n) for name in videos for n in frames]
    write_jsonl(path, graphs, PATCH.vocabulary)
    return str(path)


def test_a_run_trains_and_is_scored_on_frames(config, tmp_path, caplog):
    write_video(tmp_path / "a.mp4")
    sets = {
        "TRAIN": annotate(tmp_path / "train.jsonl", ["a.mp4"], range(20)),
        "TEST": annotate(tmp_path / "test.jsonl", ["a.mp4"], [24, 21]),
        "VAL_FRACTION": 0.0,
    }
    short = {"SOLVER.MAX_ITER": 2, "TEST.NUM_PICTURES": 1, "DATALOADER.NUM_WORKERS": 1}
    cfg = config(settings={"DATASETS": sets, **short}, path=PIXELS, TASK="predcls")
    train(cfg)
    assert "Skipping" not in caplog.text
    assert results(cfg)["vg150"]["R@20"] == 100
    folder = Path(cfg.OUTPUT_DIR, "inference")
    assert [graph.frame for graph in read_jsonl(folder / "predictions.jsonl")] == [24, 21]
    assert (folder / "visualizations/a.mp4.frame000024.graph.jpg").exists()


def test_validation_takes_whole_videos_and_the_end_of_one_more(config, tmp_path):
    source = annotate(tmp_path / "train.jsonl", [f"{n}.mp4" for n in range(10)], range(10))
    val = load_splits(config(settings={"DATASETS": {"TRAIN": source, "VAL_FRACTION": 0.23}})).val
    frames = {}
    for graph in val:
        frames.setdefault(graph.file_name, []).append(graph.frame)
    assert sorted(frames.values()) == [[*range(10)], [*range(10)], [7, 8, 9]]
