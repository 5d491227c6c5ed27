import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from madjax.errors import InputError
from madjax.tables import find_table, grid, load_table, read_table, write_table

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
        CLEAN.replace("item", "\uff49tem"),
        "Pilot study, round 2\n\n" + CLEAN,
        '"Two-line\ntitle",,\n' + CLEAN,
        CLEAN.replace("\n7", "\nitem,annotator,labels\n7"),
        CLEAN.replace("\n7", "\nItem,Annotator,LABELS\n7"),
        CLEAN.replace("\n7,b,", "\n" * 30 + "7,b,,"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",joy|sad", ', "joy|sad"'),
        CLEAN.replace("NA", "\xa0NA\u200b\0"),
        CLEAN.replace("sad\n", "sad,\n"),
        CLEAN.replace("\n7", "\n\ufeffitem,annotator,labels\n7"),
        ",item,annotator,labels\n0,007,NA,joy|sad\n1,7,b,\n",
    ],
)
def test_saved_forms_read_alike(tmp_path, content):
    table = read(tmp_path, content)
    assert list(table.columns) == COLUMNS
    assert table.to_numpy().tolist() == ROWS


DOUBTFUL = ("naïve", "café", "ﾎﾟｼﾞ|", "楽", "表", "\u25cb", "\xd7", "\u201cA\u201d")


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("喜び", "cp932"),
        ("喜び", "utf-8"),
        *((word, "cp1252") for word in ("colère", "naïve", "café", "José|colère", "Überraschung")),
        *(
            (word, "cp932")
            for word in ("ポジティブ|ネガティブ|ニュートラル", "楽", "表", "\u25cb", "\xd7")
        ),
        *((word, "cp1252") for word in ("enojó|tristéza", "don\u2019t|gêne", "\u201cA\u201d")),
        ("ﾎﾟｼﾞﾃｨﾌﾞ|ﾈｶﾞﾃｨﾌﾞ", "cp932"),
        ("ﾎﾟｼﾞ|ﾈｶﾞ", "cp932"),
        ("高兴|悲伤", "gb18030"),
        ("기쁨|슬픔", "cp949"),
        ("радость", "cp1251"),
    ],
)
def test_excel_encodings(tmp_path, label, encoding):
    text = "item,annotator,labels\n" + f"1,a,{label}\n" * 3000
    (path := tmp_path / "votes.csv").write_bytes(text.encode(encoding))
    assert set(read_table(path, COLUMNS, encoding=encoding)["labels"]) == {label}
    if label.startswith(DOUBTFUL):
        with pytest.raises(InputError, match="give --encoding"):
            read_table(path, COLUMNS)
    else:
        assert set(read_table(path, COLUMNS)["labels"]) == {label}


def test_a_row_may_lack_only_cells_that_are_not_needed(tmp_path):
    table = read(tmp_path, CLEAN.replace("labels", "labels,Approve,Reject"))
    assert table.to_numpy().tolist() == [[*row, "", ""] for row in ROWS]


def test_what_reading_passed_over_is_told(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text("Pilot\nitem,,labels\n\nu,note,x\nitem,,labels\n")
    assert load_table(path, ["item"]).notes == [
        "Title rows above the header: 1.",
        "Empty rows, passed over: 1.",
        "Repeats of the header, passed over: 1.",
        "Columns without a name, passed over: 1.",
    ]


def test_columns_by_name_wildcard_and_range(tmp_path):
    path = tmp_path / "form.csv"
    path.write_text('Time;"Q1, or?";Q2 [a];q3;Name\n')
    table = load_table(path)
    assert table.matching(["q1, OR?"]) == ["Q1, or?"]
    assert table.matching(["Q*"]) == table.matching(["Q1, or?", "Q2 [a]..Q3"])
    assert table.matching(["name, *[a]"]) == ["Name", "Q2 [a]"]
    with pytest.raises(InputError, match=r"no column 'R\*' among 'Time'"):
        table.matching(["R*"])


def test_index_is_the_spreadsheet_row(tmp_path):
    assert list(read(tmp_path, "Title\n" + CLEAN.replace("\n7", "\n\n7")).index) == [3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("item,rater,labels\n", "no column 'annotator' among 'item', 'rater'"),
        (CLEAN + "8,b,joy,sad\n", "row 4: more cells"),
        (CLEAN + "\n" * 30 + "8,b,joy,sad\n", "row 34: more cells"),
        (CLEAN + "#WERT!,b,joy\n", "row 4: item is #WERT!, a spreadsheet's error"),
        (CLEAN + "8,b\n", "row 4: has no cell for 'labels'"),
        (CLEAN + '8,b,"jo', "row 4: a stray quote"),
        ("," * 20_000 + "\n", "20,001 columns, and the limit is 20,000"),
        ("item" + "," * 19_999 + "\n" * 20_000, "400,000,000 cells"),
        ("item,annotator,labels,\n1,a,joy,sad\n", "row 2: more cells"),
        ("item,annotator,labels,Item\n", "two columns are named 'item'"),
        (CLEAN + '8,b,"joy\n', "quote"),
        (CLEAN + '8,b,"joy\n9,b,sad\n10,b,"joy\n', "row 4: a stray quote"),
        (b"PK\x03\x04" + bytes(range(256)), "not UTF-8"),
        ("item,annotator,labels\n1,Müller,Zoë\n".encode() + b"2,a,caf\xe9", "not text in utf-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_tables_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_file_over_the_size_limit_is_not_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "MOST_BYTES", 10)
    with pytest.raises(InputError, match="bytes, and the limit is 10"):
        read(tmp_path, CLEAN)


def test_a_table_is_found_in_any_format_unless_that_is_ambiguous(tmp_path):
    default, excel = tmp_path / "votes.csv", tmp_path / "Votes.XLSX"
    assert find_table(default) == default
    excel.touch()
    assert find_table(default) == excel
    (tmp_path / "votes.tsv").touch()
    with pytest.raises(InputError, match="keep one of"):
        find_table(default)
    default.touch()
    with pytest.raises(InputError, match="keep one of"):
        find_table(default)


def test_only_text_that_could_run_as_a_formula_gets_an_apostrophe(tmp_path):
    plain = ["-abc", "@ann", "-0DLPzsi_XXE", "+1", "-1.5", "-", "../x", "a_b%", "<script>"]
    risky = ["=1+1", "-2+3", "-1-1", "@SUM(A1)", "+cmd|x!A0", "=a", "'-abc"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"=a": plain + risky}))
    expected = ["'=a", *plain, *(f"'{text}" for text in risky)]
    assert (tmp_path / "t.csv").read_text().splitlines() == expected


def test_numbers_keep_six_digits_or_all(tmp_path):
    path, numbers = tmp_path / "t.csv", [-0.5, 1 / 3, 0, 1.23456789e-12, np.nan, 2]
    table = pd.DataFrame({"n": range(6), "x": numbers})
    write_table(path, table)
    assert path.read_text() == "n,x\n0,-0.5\n1,0.333333\n2,0\n3,1.23457e-12\n4,\n5,2\n"
    write_table(path, table, exact=True)
    assert pd.read_csv(path, engine="pyarrow").equals(table)


def test_no_two_columns_are_written_under_one_name(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame(columns=["item", "item", "item (2)"]))
    assert (tmp_path / "t.csv").read_text() == "item,item (3),item (2)\n"


texts = st.text("=+-@'\",;\t\n 1a喜", max_size=6).map(str.strip)


@given(st.lists(texts.filter(bool), min_size=1))
def test_written_text_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, pd.DataFrame({"item": texts, "labels": texts}))
    assert list(read_table(path, ["item", "labels"])["labels"]) == texts


@given(
    st.lists(st.tuples(texts.map("u{}".format), texts.map("a{}".format), texts.map("x{}".format))),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.lists(st.sampled_from([[], ["Pilot, day 2; draft"], ["By", "Mei", "May"]]), max_size=3),
)
def test_any_dialect_reads_as_written(tmp_path_factory, rows, separator, quoting, encoding, titles):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([*titles, COLUMNS, *rows])
    table = read(tmp_path_factory.mktemp("table"), text.getvalue().encode(encoding))
    assert list(table.itertuples(index=False)) == rows
