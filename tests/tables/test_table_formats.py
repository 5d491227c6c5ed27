"""Excel, Parquet and JSON Lines give what the same table gives as CSV."""

import datetime
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from madjax.corpus.utterances import read_utterances
from madjax.errors import InputError
from madjax.tables import grid, load_table, read_table
from madjax.tables.reading import load_all

COLUMNS = ["item", "annotator", "labels"]
SAVERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
}


def cells(path):
    return read_table(path, COLUMNS)[COLUMNS].to_numpy().tolist()


def workbook(tmp_path, *rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(tmp_path / "votes.xlsx")
    return tmp_path / "votes.xlsx"


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new) if "sheet1" in name else content)


words = st.sampled_from(
    ["007", "7", "NA", "None", "<script>", "../x", "a_b%", "喜び", 'a,"b', "1e3"]
)


@given(st.lists(st.tuples(words, words, words | st.none()), min_size=1, max_size=5))
def test_every_format_reads_as_saved(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("formats")
    frame = pd.DataFrame(rows, columns=["Item", "annotator ", "LABELS"])
    for suffix, save in SAVERS.items():
        save(frame, folder / f"votes.{suffix}")
        assert cells(folder / f"votes.{suffix}") == [[cell or "" for cell in row] for row in rows]


@pytest.mark.parametrize("suffix", SAVERS)
@given(place=st.floats(0, 1), junk=st.binary(max_size=4), cut=st.booleans())
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, suffix, place, junk, cut):
    path = tmp_path_factory.mktemp("damaged") / f"votes.{suffix}"
    SAVERS[suffix](pd.DataFrame([["u", "a", "喜び"]] * 3, columns=COLUMNS), path)
    content = path.read_bytes()
    start = int(place * len(content))
    path.write_bytes(content[:start] + junk + (b"" if cut else content[start + len(junk) :]))
    try:
        assert all(isinstance(cell, str) for row in cells(path) for cell in row)
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_whole_numbers_stay_whole(tmp_path, suffix):
    frame = pd.DataFrame({"item": [123456789012.0, 7], "annotator": [1, 2], "labels": [2.5, None]})
    SAVERS[suffix](frame, tmp_path / f"votes.{suffix}")
    assert cells(tmp_path / f"votes.{suffix}") == [["123456789012", "1", "2.5"], ["7", "2", ""]]


@pytest.mark.parametrize("name", ["votes.xls", "votes.ods"])
def test_older_and_open_workbooks(name):
    rows = [["007", "a", "喜び"], ["007", "b", "2.5"], ["7", "a", ""]]
    assert cells(Path(__file__).parents[1] / "fixtures" / name) == rows


def test_excel_cells_read_as_they_show(tmp_path):
    def change(sheet):
        sheet.merge_cells("A1:D1")
        sheet.merge_cells("B4:B5")
        sheet["B4"].number_format = "000"

    day = datetime.date(2024, 3, 1)
    rows = [["Pilot"], [], [None, *COLUMNS, "note"], [None, 7, day, True, "#REF!"]]
    path = workbook(tmp_path, *rows, [None, None, day, "=A1"], change=change)
    rewrite(path, b'"D5"><f>A1</f><v />', b'"D5" t="str"><f>A1</f><v>Pilot</v>')
    assert cells(path) == [["007", "2024-03-01", "TRUE"], ["007", "2024-03-01", "Pilot"]]
    assert list(read_table(path, COLUMNS).index) == [4, 5]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["v", "a", "=1+1"], "row 3: labels is a formula with no saved value"),
        (["=A2", "=B2", "=C2"], "row 3: item is a formula with no saved value"),
        (["v", "a", "#N/A"], "row 3: labels holds the error #N/A"),
        ([9007199254740993, "a", "x"], "row 3: item is a number too long for Excel"),
        ([datetime.date(2024, 1, 2), "a", "x"], "row 3: item is the date 2024-01-02"),
        (["v", "a", "x", "y"], "row 3: more cells than the header has names"),
    ],
)
def test_cells_that_excel_has_spoilt_are_refused(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        cells(workbook(tmp_path, COLUMNS, ["u", "a", "x"], row))


@pytest.mark.parametrize("column", ["conversation", "text", "audio_offset"])
@pytest.mark.parametrize("cell", ["#N/A", 12345678901234567, "=A2"])
def test_spoilt_cells_of_utterances_are_refused(tmp_path, column, cell):
    workbook(tmp_path, ["item", column], ["u", cell]).rename(tmp_path / "utterances.xlsx")
    with pytest.raises(InputError, match=f"row 2: {column} "):
        read_utterances(tmp_path)


def test_a_row_of_one_merged_cell_is_no_vote(tmp_path):
    def change(sheet):
        for cells in ("A2:C2", "A3:A4", "B4:C4", "A5:B5"):
            sheet.merge_cells(cells)

    rows = [["Day 1"], ["u", "a", "x"], [None, "b"], ["Exported by Kim"]]
    path = workbook(tmp_path, COLUMNS, *rows, change=change)
    assert cells(path) == [["u", "a", "x"], ["u", "b", "b"]]
    assert "Rows of one merged cell, taken as empty: 2." in load_table(path, COLUMNS).notes


def test_two_names_of_one_column_make_no_sheet_fit_better(tmp_path):
    def add_clips(sheet):
        sheet.parent.create_sheet("Clips").append(["item", "task"])

    with pytest.raises(InputError, match="fit alike"):
        load_table(workbook(tmp_path, ["item", "a", "b"], change=add_clips), [["item", "task"]])


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_json_that_holds_no_rows_names_the_form_to_save(tmp_path, orient):
    pd.DataFrame([["u", "a", "x"]], columns=COLUMNS).to_json(tmp_path / "v.json", orient=orient)
    with pytest.raises(InputError, match='orient="records"'):
        cells(tmp_path / "v.json")


def test_the_sheet_with_the_columns_is_read_and_two_need_a_choice(tmp_path):
    def add_notes(sheet):
        sheet.parent.create_sheet("Read me", 0).append(["How to", "label"])

    table = load_table(workbook(tmp_path, COLUMNS, change=add_notes), COLUMNS)
    assert table.notes == ["Sheets passed over: 'Read me'."]
    path = workbook(tmp_path, COLUMNS, change=lambda sheet: sheet.parent.copy_worksheet(sheet))
    with pytest.raises(InputError, match="'Sheet', 'Sheet Copy' fit alike"):
        load_table(path, COLUMNS)
    assert load_all(path, COLUMNS, ["sheet copy"])[0][1].notes == ["Sheets passed over: 'Sheet'."]
    with pytest.raises(InputError, match="no sheet 'Votes' among 'Sheet'"):
        load_all(path, COLUMNS, ["Votes"])


def test_a_small_workbook_cannot_unfold_without_bound(tmp_path):
    path = workbook(tmp_path, COLUMNS, ["u", "a", "x"])
    rewrite(path, b"</sheetData>", b'</sheetData><mergeCells><mergeCell ref="C2:XFD1048576"/>')
    rewrite(path, b"<pageMargins", b"</mergeCells><pageMargins")
    assert cells(path) == [["u", "a", "x"]]
    rewrite(path, b"</sheetData>", b" " * 11_000_000 + b"</sheetData>")
    with pytest.raises(InputError, match="bytes when unpacked, and the limit is 10,000,000"):
        cells(path)
    with pytest.raises(InputError, match="cells, and the limit is 20,000,000"):
        cells(workbook(tmp_path, COLUMNS, change=lambda sheet: sheet.cell(2000, 16384, "far")))


def test_lists_and_nested_fields_read_alike_from_parquet_and_json(tmp_path):
    lists = [["joy", 'a "b"'], [], None]
    records = [{"item": 2**53 + 1, "by": {"id": "a"}, "labels": labels} for labels in lists]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "votes.parquet")
    (tmp_path / "votes.jsonl").write_text("\n".join(map(json.dumps, records)))
    for name in ("votes.parquet", "votes.jsonl"):
        table = read_table(tmp_path / name, ["item", "by.id", "labels"])
        assert set(table["item"]) == {"9007199254740993"} and set(table["by.id"]) == {"a"}
        assert [json.loads(cell or "null") for cell in table["labels"]] == lists


def test_parquet_columns_are_judged_only_when_used(tmp_path, monkeypatch):
    path = tmp_path / "votes.parquet"
    pq.write_table(
        pa.table({"item": ["u" * 999] * 99, "id": [1e17] * 99, "a": [b"\xff"] * 99}), path
    )
    assert len(read_table(path, ["item"])) == 99
    with pytest.raises(InputError, match=r"id cannot be read as text.*lost digits"):
        read_table(path, ["item"], optional=["id", "absent"])
    monkeypatch.setattr(grid, "MOST_BYTES", 50_000)
    with pytest.raises(InputError, match="bytes or more, and the limit is 50,000"):
        read_table(path, ["item"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"item": "v", "annotator": "a"}', "row 3: has no cell for 'labels'"),
        ('{"item": "v", ', "row 3: not JSON"),
        ('["v", "a", "x"]', "not a JSON object"),
        ('{"labels": "\\ud83d"}', "half a character"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_lines_name_the_row(tmp_path, line, message):
    path = tmp_path / "votes.jsonl"
    path.write_text('{"item": "u", "annotator": "a", "labels": "x"}\n\n' + line)
    with pytest.raises(InputError, match=message):
        cells(path)
