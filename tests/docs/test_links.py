"""Every link in the manual leads somewhere, and so does every page that the code names."""

import re
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from tests.conftest import ROOT
from tests.docs.pages import PAGES, name_of, tokens_of


def links_of(page):
    """Those within the repository, as the file and the anchor."""
    for token in tokens_of(page):
        for child in token.children or ():
            target = child.attrs.get("href") or child.attrs.get("src")
            if target and not (url := urlsplit(target)).scheme:
                yield (page.parent / (url.path or page.name)).resolve(), unquote(url.fragment)


@cache
def anchors_of(page):
    """As GitHub makes them from the headings."""
    titles = [b.content for a, b in pairwise(tokens_of(page)) if a.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(file, anchor):
    return file.exists() and (not anchor or anchor in anchors_of(file))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert [f"{x[0].name}#{x[1]}" for x in links_of(page) if not leads_somewhere(*x)] == []


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links_of(ROOT / "README.md")}
    assert [name_of(page) for page in PAGES[1:] if page not in linked] == []


def test_every_picture_is_shown():
    shown = {file for page in PAGES for file, _ in links_of(page)}
    assert [x.name for x in ROOT.glob("docs/images/*") if x not in shown] == []


def test_the_pages_that_code_and_configs_name_exist():
    patterns = "projects/**/*.py", "tools/**/*.py", "configs/**/*.yaml"
    named = {
        (name_of(file), page, anchor)
        for pattern in patterns
        for file in ROOT.glob(pattern)
        for page, anchor in re.findall(r"(docs/\w+\.md)#?([\w-]*)", file.read_text("utf-8"))
    }
    assert named
    assert [x for x in sorted(named) if not leads_somewhere(ROOT / x[1], x[2])] == []
