"""Each page's commands and Python examples, run from top to bottom as a reader would.

Small random networks stand in for the named models, and a training run takes two steps. A command
that needs outside data is not run, but its options, configs and settings are still read.
"""

import argparse
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from tests.conftest import ROOT
from tests.docs.pages import PAGES, examples_of, name_of
from tests.docs.reader import shrink, write_files, write_named_models

from hier_sgg.cli import main
from hier_sgg.config import load_config
from hier_sgg.config.lazy_configs import load_lazy_config
from hier_sgg.modeling import STAGE_REGISTRIES

NEEDS_MORE = re.compile(
    r"\b(vg150|vg_\w+|vrd|flickr|gqa|hico_det|v?coco)\w*_(train|val|test|photos)\b"  # Data sets,
    r"|\bdata build|\b(paper|vg150|vrd|study|debiasing)/"  # the configs that name them,
    r"|--detector |zoo\.csv|eval_results\.pytorch"  # and other people's networks and files.
)
# tests/metrics/test_query_models.py runs this example, with a model's output.
NEEDS_RELTR = "sub_logits"


def arguments_of(words):
    """Those that `hier-sgg` gets, or None for another program."""
    if "tools/train_net.py" in words:
        return ["train", *words[words.index("tools/train_net.py") + 1 :]]
    if "hier-sgg" in words:
        return words[words.index("hier-sgg") + 1 :]
    return words[2:] if words[:2] == ["python", "product.py"] else None


def commands_of(page):
    return [example for example in examples_of(page) if isinstance(example, list)]


@pytest.mark.parametrize("page", [x for x in PAGES if commands_of(x)], ids=name_of)
def test_each_command_has_real_options_configs_and_settings(page, home, monkeypatch):
    monkeypatch.chdir(home)
    for words in commands_of(page):
        assert [x for x in words if x.startswith("tools/") and not (ROOT / x).exists()] == []
        if not (arguments := arguments_of(words)):
            continue
        parser = argparse.ArgumentParser(allow_abbrev=False)
        import_module(f"hier_sgg.cli.{arguments[0]}").add_arguments(parser)
        args = parser.parse_args(arguments[1:])
        if arguments[0] == "train":
            read = load_lazy_config if args.config_file.endswith(".py") else load_config
            read(args.config_file, args.settings)
        for config in args.configs if arguments[0] == "sweep" else ():
            load_config(config, args.set)


def can_run(example):
    if isinstance(example, str):
        return NEEDS_RELTR not in example
    is_one_process = "torchrun" not in example
    return is_one_process and arguments_of(example) and not NEEDS_MORE.search(" ".join(example))


@pytest.fixture(scope="module")
def home(tmp_path_factory, tiny_hub):
    folder = tmp_path_factory.mktemp("reader")
    write_files(folder)
    write_named_models(folder, tiny_hub)
    return folder


@pytest.fixture
def _reader(home, tiny_hub, tmp_path, monkeypatch):
    """A page starts in a fresh copy of the reader's folder, and cannot download."""
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home", symlinks=True))
    monkeypatch.setattr("hier_sgg.pretrained.FOLDER", home)
    monkeypatch.setattr("hier_sgg.hub._snapshot_with", lambda name, *_: pytest.fail(name))
    for place, read in ("config", load_config), ("config.lazy_configs", load_lazy_config):
        monkeypatch.setattr(
            f"hier_sgg.{place}.{read.__name__}", lambda *x, read=read: shrink(read(*x), tiny_hub)
        )
    for registry in STAGE_REGISTRIES:
        monkeypatch.setattr(registry, "_obj_map", dict(registry._obj_map))


@pytest.mark.usefixtures("_reader")
@pytest.mark.parametrize(
    "page", [x for x in PAGES if any(map(can_run, examples_of(x)))], ids=name_of
)
def test_a_page_can_be_followed_from_top_to_bottom(page):
    names = {"__name__": "example"}
    for example in filter(can_run, examples_of(page)):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), names)
            continue
        arguments = arguments_of(example)
        if arguments[0] == "reason":
            arguments += ["--epochs", "1", "--questions", "120"]
        assert main(arguments) == 0, example
        if "--output" in arguments:
            assert Path(arguments[arguments.index("--output") + 1]).exists()
