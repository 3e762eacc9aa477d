"""Imports run one way between the package's folders, and the first ones need no torch."""

import ast
import subprocess
import sys

import pytest
from tests.conftest import ROOT

PLUMBING = ["lazy", "threads", "errors", "files", "hub", "pretrained"]
LIGHT = [*PLUMBING, "structures", "words", "annotations", "hierarchy", "metrics", "graphs"]
LIGHT += ["visualization"]
ORDER = [*LIGHT, "data", "reasoning", "modeling", "config", "evaluation", "checkpoint"]
ORDER += ["training", "inference", "cli"]
PACKAGE = ROOT / "projects" / "hier_sgg"


def imported_names(path):
    package = ["hier_sgg", *path.relative_to(PACKAGE).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


def test_each_folder_imports_only_from_those_before_it():
    wrong = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imported_names(path):
            heavy = own in LIGHT and name[0] in ("torch", "torchvision", "detectron2", "timm")
            if heavy or (name[0] == "hier_sgg" and ORDER.index(name[1]) > ORDER.index(own)):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}")
    # The one exception, which lets a graph show itself in a notebook.
    assert wrong == ["structures/scene_graph.py imports hier_sgg.visualization.picture_html"]


@pytest.mark.parametrize(
    "command", ["evaluate", "data", "visualize", "hierarchy", "predict", "train", "sweep", "search"]
)
def test_help_does_not_import_torch(command):
    call = [sys.executable, "-X", "importtime", "-c", "from hier_sgg.cli import main; main()"]
    result = subprocess.run([*call, command, "--help"], capture_output=True, text=True, check=True)
    assert "hier_sgg.errors" in result.stderr
    assert " torch\n" not in result.stderr
