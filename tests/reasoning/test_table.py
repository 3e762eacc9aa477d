import logging

import pytest

from hier_sgg.errors import InputError
from hier_sgg.reasoning import table as tables
from hier_sgg.reasoning.table import read_table

CLEAN = """\
name,hair,eggs,legs,fins,class
"bear, brown",1,0,4,0,mammal
carp,0,1,0,1,fish
seal,1,0,0,1,mammal
seal,1,0,2,1,mammal
"""


def spelled(yes, no):
    rows = [line.rsplit(",", 5) for line in CLEAN.splitlines()]
    for row in rows[1:]:
        for column in (1, 2, 4):
            row[column] = yes if row[column] == "1" else no
    return "\n".join(map(",".join, rows))


def separated(separator):
    return "\n".join(separator.join(line.rsplit(",", 5)) for line in CLEAN.splitlines())


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments):
        path = tmp_path / "animals.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, *arguments)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Animals, as of May\n\n" + CLEAN,
        "Animals,,,,,\n,,,,,\n" + CLEAN + "Source: a zoo,,,,,\n",
        "sep=;\n" + separated(";"),
        CLEAN.replace("\n", "\n\n,,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("carp", CLEAN.splitlines()[0] + "\ncarp"),
        CLEAN.replace("1,mammal", "1,Mammal "),
        CLEAN + "Total,3,1,6,3,\n",
        CLEAN + "TOTAL:,1,1,1,1,\n",
        CLEAN + "Gesamt,3,1,,3,\n",
        CLEAN + ",3,1,6,3,\n",
        CLEAN + "Sum,3,1,6,3,\nAverage,0.75,0.25,1.5,0.75,\n",
        CLEAN.replace("seal,1,0,0", "Subtotal,50%,50%,4,50%,\nseal,1,0,0"),
        spelled("yes", "no") + "\nTotal animals,,,6,,",
        separated("\t"),
        separated(", "),
        spelled("yes", "No"),
        spelled("TRUE", "FALSE"),
        spelled("1.0", "0.0"),
        spelled("1.00e+00", "0.00e+00"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, text):
    table = read(text)
    assert table.names == ["bear, brown", "carp", "seal", "seal"]
    assert table.attributes == ["hair", "eggs", "fins"]
    assert table.values.tolist() == [[1, 0, 0], [0, 1, 1], [1, 0, 1], [1, 0, 1]]
    assert (table.classes.tolist(), table.class_names) == ([0, 1, 0, 0], ("mammal", "fish"))


def test_what_was_left_out_or_repeated_is_reported(read, caplog):
    with caplog.at_level(logging.INFO):
        read(CLEAN)
    assert "'legs'" in caplog.text
    assert "'seal'" in caplog.text


def test_a_thing_may_be_called_total(read):
    text = CLEAN.replace("carp", "Total") + "Total Raisin Bran,0,0,0,1,cereal"
    assert read(text).names[1::3] == ["Total", "Total Raisin Bran"]


def test_names_and_classes_are_optional(read):
    table = read("f,n,t\n1,0,1\n0,0,1\n")
    assert (table.names, table.classes) == (["line 2", "line 3"], None)
    assert read(CLEAN.replace("fish", "")).classes.tolist() == [0, -1, 0, 0]
    assert read(CLEAN, "LEGS").class_names == ("4", "0", "2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row has three yes/no cells"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.split("\n", 1)[1], "line 1 holds values, but no header"),
        (CLEAN.replace("carp,0", "carp,"), "line 3: 'hair' is empty"),
        (CLEAN.replace("carp,0", "carp,maybe"), "line 3: 'hair' is 'maybe'"),
        (CLEAN.replace("carp,0", "carp"), "line 3 has 5 cells and the header 6"),
        (CLEAN.replace("eggs", "hair"), "two columns are called 'hair'"),
        (CLEAN.replace(",1,0,4,0,", ",?,?,4,?,"), "line 2: 'hair' is '\\?'"),
        ("a,b,c\n1,0,1\n0,0,7\n", "2 columns are yes/no"),
    ],
)
def test_a_bad_table_gets_a_message_with_the_file_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"animals.csv: .*{message}"):
        read(text)


def test_an_unknown_class_column_and_a_huge_file_are_refused(read, monkeypatch):
    with pytest.raises(InputError, match="Did you mean 'class'"):
        read(CLEAN, "clas")
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than"):
        read(CLEAN)


def test_the_zoo(real_data):
    table = read_table(real_data / "zoo" / "zoo.csv")
    assert table.values.shape == (101, 15)
    assert table.names.count("frog") == 2
    assert "legs" not in table.attributes
    assert sorted(map(table.classes.tolist().count, range(7))) == [4, 5, 8, 10, 13, 20, 41]


def test_a_row_without_a_name_goes_by_its_line(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("name,a,b,c\nant,1,0,1\n,0,0,1\nbee,1,1,0\n")
    assert read_table(path).names == ["ant", "line 3", "bee"]
