"""`hier-sgg predict` after a kill and in several processes, against one run that nothing stops."""

import json
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tests.cli.stand_in import StandIn, config, contents
from tests.graphs.clips import HIERARCHY, RED, box, candidates, objects, paint, write_clip

from hier_sgg.cli import main, predict_pipeline
from hier_sgg.errors import InputError
from hier_sgg.files import Lines
from hier_sgg.structures import Vocabulary, write_jsonl
from hier_sgg.visualization import viewer
from hier_sgg.visualization.picture import picture_jpeg

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it forks"),
    pytest.mark.filterwarnings("ignore:.*use of fork"),
]
FAILED = ["b/broken.jpg", "c.png"]


@pytest.fixture(autouse=True)
def model(monkeypatch, tmp_path):
    """Works in `tmp_path`, whose folder `in` has 8 graphs' worth of inputs, for 3 viewer pages."""

    class Predictor(StandIn):
        hierarchy, calls, on_call = HIERARCHY, 0, staticmethod(lambda: None)

        def __call__(self, photo, given, choose):
            Predictor.calls += 1
            self.on_call()
            if not (red := np.nonzero(photo.pixels[..., 0] > photo.pixels[..., 1] + 60.0)[1]).size:
                raise InputError("nothing is red")
            graph = objects(("person", box(red.min(), 30)), ("horse", box(red.min(), 130)))
            options = {"detected": True, "sure_scores": (0.3, 0.15)}
            graph = choose(candidates(graph, (0, "riding", 1, 0.6)), HIERARCHY, **options)
            return replace(graph, object_features=graph.boxes)

    monkeypatch.setattr("hier_sgg.inference.SceneGraphPredictor", Predictor)
    monkeypatch.setattr(viewer, "PAGE_IMAGES", 3)
    monkeypatch.setattr(predict_pipeline, "picture_jpeg", lambda x, *_, **__: x.to_json().encode())
    monkeypatch.chdir(tmp_path)
    Path("in/b").mkdir(parents=True)
    for left, name in enumerate(["a.jpg", "b/a.jpg", "d.jpg", "e.jpg", "f.jpg"]):
        photo(f"in/{name}", 20 * left)
    write_clip("in/b/clip.mp4", [paint((RED, box(40 + x, 30))) for x in range(3)], [0, 1, 2])
    Path("in/b/broken.jpg").write_text("no")
    Image.new("RGB", (9, 9)).save("in/c.png")
    return Predictor


def photo(path, left):
    Image.fromarray(paint((RED, box(left, 30)))).save(path)


def run(*options, output="out", source=("in",)):
    return main(["predict", *source, "--output", output, "--features", *options])


@pytest.fixture
def whole(model, capfd):
    assert run(output="whole") == 1
    model.calls = 0
    capfd.readouterr()
    return contents(Path("whole"))


def start(*options, prepare=lambda: None, **environment):
    def work():
        os.environ.update({name: str(value) for name, value in environment.items()})
        prepare()
        sys.exit(run(*options))

    (process := multiprocessing.get_context("fork").Process(target=work)).start()
    return process


def statuses(*processes):
    for process in processes:
        process.join(120)
    exit_codes = [process.exitcode for process in processes]
    for process in processes:
        process.kill()
    assert None not in exit_codes, "a process hangs"
    return exit_codes


def team(size, *options, prepare=lambda rank: None):
    """The exit statuses of processes with the variables that `torchrun` sets."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    shared |= {"WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    return statuses(
        *(
            start(
                "--device",
                "cpu",
                *options,
                prepare=lambda r=r: prepare(r),
                RANK=r,
                LOCAL_RANK=r,
                **shared,
            )
            for r in range(size)
        )
    )


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_at(moment):
    """Just before that change to the disk, or halfway through that line."""
    moments, add = count(), Lines.add

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove")) and next(moments) == moment:
            die()

    def add_half(lines, line):
        if next(moments) == moment:
            lines._file.write(line[: len(line) // 2])
            die()
        add(lines, line)

    Lines.add = add_half
    sys.addaudithook(watch)


def stop_after(model, calls):
    def on_call():
        if model.calls > calls:
            raise KeyboardInterrupt

    model.calls, model.on_call = 0, staticmethod(on_call)
    assert run() == 130
    model.calls, model.on_call = 0, staticmethod(lambda: None)


def results(folder="out"):
    return {k: v for k, v in contents(Path(folder)).items() if not k.startswith("previous/")}


def test_a_run_that_is_killed_twice_at_any_moments_ends_as_one_that_was_not(whole, capfd):
    assert {"index-3.html", "events.jsonl", "features/f.jpg.features.npz"} < whole.keys()
    step = int(os.environ.get("KILL_STEP", 23))  # 1 tries every moment.
    for moment in count(0, step):
        shutil.rmtree("out", ignore_errors=True)
        if statuses(start(prepare=lambda m=moment: die_at(m))) != [-signal.SIGKILL]:
            break
        statuses(start("--resume", prepare=lambda m=moment: die_at(m * 7 % 40)))
        assert run("--resume", "--json") == 1
        report = json.loads(capfd.readouterr().out)
        assert (report["graphs"], report["failed"]) == (8, FAILED), moment
        assert results() == whole, moment
    assert moment > 150


def test_only_unfinished_and_failed_inputs_are_done_again(model, whole):
    stop_after(model, 7)  # Two photos, three frames, the failure, and one more photo.
    run("--resume")
    assert (model.calls, contents(Path("out"))) == (3, whole)
    run("--resume")
    assert (model.calls, contents(Path("out"))) == (4, whole)


def test_a_run_that_was_set_aside_by_mistake_goes_on_where_it_is(model, whole):
    stop_after(model, 7)
    stop_after(model, 1)
    run("--resume", output="out/previous/1")
    assert (model.calls, contents(Path("out/previous/1"))) == (3, whole)


def test_a_journal_that_is_ahead_of_the_disk_is_not_believed(whole):
    statuses(start(prepare=lambda: die_at(170)))
    os.truncate("out/predictions.jsonl", whole["predictions.jsonl"].index(b"\n") + 9)
    run("--resume")
    assert results() == whole


def test_photos_may_come_go_and_be_mended_between_runs(model, capfd, caplog):
    run()
    os.remove("in/f.jpg")
    for name in "0.jpg", "b/broken.jpg", "c.png":
        photo(f"in/{name}", 5)
    shutil.move("in", "moved")
    assert run("--resume", source=["moved"]) == 0
    lines = Path("out/predictions.jsonl").read_text().splitlines()
    assert [json.loads(x)["file_name"] for x in lines[7:]] == ["f.jpg", "0.jpg", *FAILED]
    assert "inputs that are gone: f.jpg" in caplog.text
    assert sum(x.read_text().count('class="record"') for x in Path("out").glob("*.html")) == 11


def edit_a_line(_):
    path = Path("out/predictions.jsonl")
    path.write_bytes(path.read_bytes().replace(b"horse", b"zebra", 1))


def other_photos(_):
    shutil.rmtree("in")
    os.mkdir("in")
    photo("in/z.jpg", 0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--top-k", "3"], "differs in --top-k"),
        (["--every", "2", "--no-draw"], "differs in --every, --no-draw"),
        (lambda _: Path("weights").write_text("retrained"), "differs in --weights"),
        (lambda x: setattr(x, "vocabulary", Vocabulary(("a",), ())), "differs in --objects"),
        (lambda x: setattr(x, "cfg", config(device="cuda:1")), "differs in --device"),
        (lambda _: photo("in/a.jpg", 7), "a.jpg changed after"),
        (other_photos, "was on other inputs, such as a.jpg"),
        (edit_a_line, "predictions.jsonl has changed"),
    ],
)
def test_results_of_another_kind_are_never_mixed_in(model, change, cause):
    Path("weights").write_text("trained")
    statuses(start(prepare=lambda: die_at(120)))
    options = change if isinstance(change, list) else []
    if not options:
        change(model)
    before = contents(Path("out"))
    with pytest.raises(SystemExit, match=cause):
        run("--resume", "--force", *options)
    assert contents(Path("out")) == before


def test_given_boxes_resume_unless_they_changed(model):
    names = ("a.jpg", None), ("b/clip.mp4", 2), ("a.jpg", None), ("b/clip.mp4", 0), ("d.jpg", None)
    given = [replace(objects(("person", box(0, 0))), file_name=x, frame=n) for x, n in names]
    write_jsonl("in/boxes.jsonl", given[:4], given[0].vocabulary)
    source = ["--boxes", "in/boxes.jsonl"]
    run(source=source)
    write_jsonl("in/boxes.jsonl", given, given[0].vocabulary)
    run("--resume", source=source)
    assert model.calls == 5
    run(source=source, output="whole")
    assert contents(Path("out")) == contents(Path("whole"))
    write_jsonl(
        "in/boxes.jsonl", [replace(given[0], boxes=given[0].boxes + 1)], given[0].vocabulary
    )
    with pytest.raises(SystemExit, match="record 1 of --boxes changed"):
        run("--resume", source=source)


def test_three_processes_share_the_inputs_and_write_what_one_does(model, whole, capfd):
    def note_calls(rank):
        model.on_call = staticmethod(lambda: Path(f"{rank}.calls").write_text(str(model.calls)))

    assert team(3, "--json", prepare=note_calls) == [1, 0, 0]
    assert json.loads(capfd.readouterr().out)["failed"] == FAILED
    assert contents(Path("out")) == whole
    assert [Path(f"{rank}.calls").read_text() for rank in range(3)] == ["5", "3", "1"]


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_of_two_is_killed_the_other_ends_and_three_go_on(model, whole, victim):
    def prepare(rank):
        if rank == victim == 0:
            die_at(60)
        elif rank == victim:
            model.on_call = staticmethod(lambda: model.calls == 3 and die())

    assert sorted(team(2, prepare=prepare)) == [-signal.SIGKILL, 1]
    assert team(3, "--resume") == [1, 0, 0]
    assert results() == whole


def test_processes_that_see_other_photos_are_refused(capfd):
    shutil.copytree("in", "elsewhere/in", ignore=lambda *_: ["f.jpg"])
    assert team(2, prepare=lambda rank: rank and os.chdir("elsewhere")) == [1, 1]
    assert "process 1 and process 0 differ in the inputs" in capfd.readouterr().err
    assert not contents(Path("out"))


def test_painters_in_processes_draw_the_same_and_end_with_a_killed_run(model, monkeypatch):
    monkeypatch.setattr(predict_pipeline, "picture_jpeg", picture_jpeg)
    run(output="whole")
    submit = predict_pipeline._Painters.submit

    def submit_to_processes(painters, *arguments):
        if painters._started:
            painters._started.result()
            monkeypatch.setattr(predict_pipeline, "picture_jpeg", None)  # They have their own.
        (painting := submit(painters, *arguments)).result()
        return painting

    def note_children_and_die():
        if model.calls == 9:
            Path("children").write_text(
                json.dumps([x.pid for x in multiprocessing.active_children()])
            )
            die()

    monkeypatch.setattr(predict_pipeline, "_BEFORE_PROCESSES", 1)
    monkeypatch.setattr(predict_pipeline._Painters, "submit", submit_to_processes)
    model.calls, model.on_call = 0, staticmethod(note_children_and_die)
    assert statuses(start()) == [-signal.SIGKILL]
    pictures = contents(Path("out/visualizations"))
    assert len(pictures) > 2
    assert pictures.items() <= contents(Path("whole/visualizations")).items()
    children = json.loads(Path("children").read_text())
    assert children
    deadline = time.monotonic() + 30
    while any(map(is_running, children)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:  # A zombie has no command line.
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except (FileNotFoundError, ProcessLookupError):
        return False
