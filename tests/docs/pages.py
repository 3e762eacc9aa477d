"""The manual's pages, as a Markdown parser sees them."""

import re
import shlex

from markdown_it import MarkdownIt
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "datasets/README.md", *sorted(ROOT.glob("docs/*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples_of(page):
    """In the page's order, each Python block as text and each command as a list of words."""
    for token in tokens_of(page):
        if token.type == "fence" and token.info == "python":
            yield token.content
        elif token.type == "fence" and token.info in ("sh", "bash", "console"):
            for line in token.content.replace("\\\n", " ").splitlines():
                if token.info == "console" and not line.startswith("$ "):
                    continue
                words = shlex.split(line.removeprefix("$ ").removeprefix("./run "), comments=True)
                if words:
                    yield [expanded for word in words for expanded in _without_braces(word)]


def _without_braces(word):
    """As a shell expands `a/{b,c}.yaml`."""
    if not (braces := re.fullmatch(r"(.*)\{([^{}]*,[^{}]*)\}(.*)", word)):
        return [word]
    return [
        x for part in braces[2].split(",") for x in _without_braces(braces[1] + part + braces[3])
    ]
