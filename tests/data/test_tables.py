import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from madjax.data.tables import read_table, write_table
from madjax.errors import InputError

COLUMNS = ["item", "annotator", "labels"]
CLEAN = "item,annotator,labels\n007,NA,joy|sad\n7,b,\n"
ROWS = [["007", "NA", "joy|sad"], ["7", "b", ""]]


def read(tmp_path, content):
    path = tmp_path / "votes.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, COLUMNS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("item,annotator", "Item,ANNOTATOR"),
        "Pilot study, round 2\n\n" + CLEAN,
        '"Two-line\ntitle",,\n' + CLEAN,
        CLEAN.replace("\n7", "\nitem,annotator,labels\n7"),
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_saved_forms_read_alike(tmp_path, content):
    table = read(tmp_path, content)
    assert list(table.columns) == COLUMNS
    assert table.to_numpy().tolist() == ROWS


@pytest.mark.parametrize("repeats", [1, 30_000])
@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("喜び", "cp932"),
        ("喜び", "utf-8"),
        *((word, "cp1252") for word in ("colère", "naïve", "café", "José|colère", "Überraschung")),
        ("радость", "cp1251"),
    ],
)
def test_excel_encodings(tmp_path, label, encoding, repeats):
    text = "item,annotator,labels\n" + f"1,a,{label}\n" * repeats
    assert set(read(tmp_path, text.encode(encoding))["labels"]) == {label}


def test_names_that_are_ids_stay_as_typed_and_must_exist(tmp_path):
    path = tmp_path / "wide.csv"
    path.write_text("Item,A1,a1\nu,joy,sad\n")
    assert list(read_table(path, ["item"], names_are_ids=True)) == ["item", "A1", "a1"]
    path.write_text("item,a,,c\nu,joy,sad,joy\n")
    with pytest.raises(InputError, match="row 2: more cells"):
        read_table(path, ["item"], names_are_ids=True)


def test_index_is_the_spreadsheet_row(tmp_path):
    assert list(read(tmp_path, "Title\n" + CLEAN.replace("\n7", "\n\n7")).index) == [3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("item,rater,labels\n", "row 1: no column 'annotator' among 'item', 'rater'"),
        (CLEAN + "8,b,joy,sad\n", "line 4"),
        ("item,annotator,labels,\n1,a,joy,sad\n", "row 2: more cells"),
        ("item,annotator,labels,Item\n", "two columns are named 'item'"),
        (CLEAN + '8,b,"joy\n', "quote"),
        (CLEAN + '8,b,"joy\n9,b,sad\n10,b,"joy\n', "row 4: a stray quote"),
        (b"PK\x03\x04" + bytes(range(256)), "not text"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_formulas_are_written_as_text_and_numbers_are_left(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"=a": ["=1+1", "@x", "-1"], "b": [-0.5, 1, 2]}))
    assert (tmp_path / "t.csv").read_text() == "'=a,b\n'=1+1,-0.5\n'@x,1\n-1,2\n"


@given(st.lists(st.text("=+-@'\",;\n 1a喜", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_written_text_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, pd.DataFrame({"item": texts, "labels": texts}))
    assert list(read_table(path, ["item", "labels"])["labels"]) == texts
