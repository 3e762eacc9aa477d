import errno
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from hier_sgg.cli import main
from hier_sgg.errors import InputError
from hier_sgg.files import (
    FolderLock,
    adopt,
    atomic_write,
    cache_dir,
    clear_partial_files,
    record_growing,
    set_aside,
    writing_as,
)


def write(path, text):
    with atomic_write(path) as temporary:
        temporary.write_text(text)


def command(name, path, text, force=False):
    with writing_as(name, path, force=force):
        write(path, text)


@contextmanager
def process(code, *arguments):
    """Another process, which has run `code` up to its `wait()`. Closing its input ends it."""
    start = "import os, sys; from hier_sgg.files import *\n"
    start += "def wait(): print(flush=True); sys.stdin.read()\n"
    call = [sys.executable, "-c", start + code, *map(str, arguments)]
    with subprocess.Popen(call, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"\n"
        yield child


def kill(child):
    child.kill()
    child.wait()


def partials(folder):
    return sorted(folder.glob(".partial-*"))


@pytest.fixture
def no_locks(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)


def test_a_command_replaces_its_own_file_even_in_a_copied_folder(tmp_path):
    command("evaluate", tmp_path / "a" / "report.html", "one")
    command("evaluate", tmp_path / "a" / "report.html", "two")
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copy)
    command("evaluate", tmp_path / "b" / "report.html", "three")
    assert (tmp_path / "a" / "report.html").read_text() == "two"
    assert (tmp_path / "b" / "report.html").read_text() == "three"


@pytest.mark.parametrize(
    ("writer", "edit", "cause"),
    [
        (None, "mine", "not on record"),
        ("evaluate", "mine", "has changed"),  # As long as before.
        ("evaluate", "ours and more", "has changed"),
        ("visualize", None, "written by `hier-sgg visualize`"),
    ],
)
def test_any_other_file_is_refused_before_the_work_unless_forced(tmp_path, writer, edit, cause):
    path = tmp_path / "index.html"
    if writer:
        command(writer, path, "ours")
    if edit:
        path.write_text(edit)
    refusal = rf"index\.html .*{cause}.*--force"
    with pytest.raises(InputError, match=refusal), writing_as("evaluate", None, path):
        pytest.fail("the work began")
    with pytest.raises(InputError, match=refusal), writing_as("evaluate"):
        write(path, "a file that was not named beforehand")
    assert path.read_text() == (edit or "ours")
    assert not partials(tmp_path)
    command("evaluate", path, "forced", force=True)
    command("evaluate", path, "its own from then on")


def test_a_link_to_nothing_is_the_users(tmp_path):
    (tmp_path / "link").symlink_to("unmounted/file")
    with pytest.raises(InputError, match="not on record"):
        command("export", tmp_path / "link", "new")


def test_caches_and_library_calls_are_outside_the_rule(tmp_path, monkeypatch):
    monkeypatch.setenv("HIER_SGG_CACHE", str(tmp_path))
    for name in ("train", "predict"):
        with writing_as(name):
            write(cache_dir("features") / "a", name)
        write(tmp_path / "b", name)
        command("export", tmp_path / "out" / "c", name)
    assert (tmp_path / "features" / "a").read_text() == (tmp_path / "b").read_text() == "predict"
    assert list(tmp_path.rglob(".hier_sgg")) == [tmp_path / "out" / ".hier_sgg"]


def test_a_log_is_still_the_commands_own_after_a_kill_but_not_after_an_edit(tmp_path):
    log = tmp_path / "log.txt"
    code = """
with writing_as("train"), open(sys.argv[1], "a", buffering=1) as log:
    log.write("one\\n"); record_growing(log.name); log.write("two\\n"); wait()"""
    with process(code, log) as child:
        kill(child)
    with writing_as("train", log), log.open("a") as file:
        record_growing(log)
        file.write("three\n")
    with writing_as("train", log), log.open("a") as file:
        file.write("the user's note\n")
    with pytest.raises(InputError, match="has changed"):
        command("train", log, "")


def test_adopting_takes_only_files_without_a_record(tmp_path):
    old, edited = tmp_path / "old", tmp_path / "edited"
    command("train", edited, "ours")
    for path in (old, edited):
        path.write_text("other")
    with writing_as("train"):
        adopt(tmp_path)
        write(old, "resumed")
        with pytest.raises(InputError, match="has changed"):
            write(edited, "resumed")


def test_nothing_is_set_aside_if_one_file_is_the_users(tmp_path):
    results, config = tmp_path / "inference" / "a" / "results.json", tmp_path / "config.yaml"
    command("train", results, "ours")
    config.write_text("mine")
    with writing_as("train"):
        with pytest.raises(InputError, match=r"config\.yaml"):
            set_aside(tmp_path, [tmp_path / "inference", config])
        assert results.exists()
        assert set_aside(tmp_path, [tmp_path / "absent"]) is None
        target = set_aside(tmp_path, [tmp_path / "inference"])
    assert (target / "inference" / "a" / "results.json").read_text() == "ours"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.yaml", "previous"]


def test_a_folder_is_locked_until_the_run_dies_even_if_its_worker_lives_on(tmp_path):
    code = "with FolderLock(sys.argv[1]):\n    sys.stdin.read() if os.fork() else wait()"
    with process(code, tmp_path) as child:
        with pytest.raises(InputError, match=r"another run is using .* OUTPUT_DIR"):
            FolderLock(tmp_path, "OUTPUT_DIR")
        kill(child)
        with FolderLock(tmp_path) as lock:
            assert lock.is_in_place()


def test_a_lock_knows_that_its_folder_was_replaced(tmp_path):
    with FolderLock(tmp_path / "a") as lock:
        (tmp_path / "a").rename(tmp_path / "b")
        assert not lock.is_in_place()
        with FolderLock(tmp_path / "a"):
            assert not lock.is_in_place()


def test_a_file_system_without_locks_is_usable(tmp_path, no_locks, caplog):
    with FolderLock(tmp_path), atomic_write(tmp_path / "a") as temporary:
        temporary.write_text("whole")
        clear_partial_files(tmp_path)
    assert (tmp_path / "a").read_text() == "whole"
    assert not partials(tmp_path)
    assert "cannot be kept out" in caplog.text


@pytest.mark.parametrize("killed", [True, False])
def test_the_next_writer_clears_a_partial_file_only_if_its_process_is_dead(tmp_path, killed):
    code = "with atomic_write(sys.argv[1]) as file:\n    file.write_text('half'); wait()"
    with process(code, tmp_path / "a.pth") as child:
        if killed:
            kill(child)
        else:  # However long the writer has been silent.
            for path in partials(tmp_path):
                os.utime(path, (0, 0))
        assert partials(tmp_path)
        write(tmp_path / "b.json", "{}")
        assert bool(partials(tmp_path)) != killed
    assert (tmp_path / "a.pth").exists() != killed


def test_a_partial_file_whose_writer_cannot_be_seen_is_cleared_only_when_old(tmp_path):
    for name in ("unlocked.pth", "elsewhere-1.pth", "elsewhere-1.lock"):
        (tmp_path / f".partial-{name}").touch()
    clear_partial_files(tmp_path)
    assert len(partials(tmp_path)) == 3
    for path in tmp_path.glob(".*.pth"):
        os.utime(path, (0, 0))
    clear_partial_files(tmp_path)
    assert not partials(tmp_path)


def test_ctrl_c_ends_a_command_with_one_line(monkeypatch, capsys):
    monkeypatch.setattr("hier_sgg.cli.data.run", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(SystemExit) as stop:
        main(["data", "check", "anything"])
    assert (stop.value.code, capsys.readouterr().err) == (130, "Stopped.\n")
