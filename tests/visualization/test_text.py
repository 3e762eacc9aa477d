from pathlib import Path

import pytest

from hier_sgg.visualization import text
from hier_sgg.visualization.text import typeset


@pytest.fixture
def no_system_fonts(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("HIER_SGG_FONT", raising=False)
    monkeypatch.setattr(text, "_WIDE_FONTS", ())
    typeset.cache_clear()
    text._warn_of_missing_font.cache_clear()


def test_a_long_name_is_cut_and_keeps_its_number():
    line = typeset("W" * 1_000_000, 14, 100, suffix=" 2")
    assert line.string.endswith("W… 2")
    assert 80 < line.font.getlength(line.string.removesuffix(" 2")) <= 100


def test_a_name_is_one_line():
    assert typeset("a\nb\tc\0d\u2028e", 14).string == "a b c d e"


def test_names_that_no_font_has_can_still_be_told_apart(no_system_fonts, caplog):
    assert [typeset(name, 14).string for name in ("人", "a 马")] == ["\\u4eba", "a \\u9a6c"]
    assert caplog.text.count("HIER_SGG_FONT") == 1


def test_the_users_font_draws_what_the_default_lacks(no_system_fonts, monkeypatch):
    name = "\N{MATHEMATICAL SCRIPT CAPITAL A}"
    other = Path(typeset("a", 14).font.path).with_name("STIXGeneralItalic.ttf")
    monkeypatch.setenv("HIER_SGG_FONT", str(other))
    line = typeset(name, 14)
    assert (line.string, line.font.path) == (name, str(other))
