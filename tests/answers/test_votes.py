import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from madjax.answers import labels as labels_module
from madjax.answers.gold import code_gold
from madjax.answers.ids import code_ids, rank_numbers
from madjax.answers.kinds import Stated
from madjax.answers.labels import distinct_sets, join_labels
from madjax.answers.layouts import Layout, read_votes
from madjax.answers.repeats import REPEAT_RULES
from madjax.answers.votes import code_votes
from madjax.errors import InputError


def code(*rows, classes=None, **options):
    frame = pd.DataFrame(rows, columns=["item", "annotator", "labels"])
    return code_votes(frame, "votes", Stated(classes=classes), **options)


def rows_of(table):
    item, annotator, chosen = table.votes
    labels = join_labels(chosen, table.classes)
    return list(zip(table.items[item], table.annotators[annotator], labels, strict=True))


votes = st.tuples(*map(st.sampled_from, ("uvw", "ab", ["", "x", "X", "y", "x|y", "y | x"])))


@given(st.lists(votes, min_size=1), st.randoms(), st.sampled_from(REPEAT_RULES))
def test_row_order_changes_nothing(rows, random, repeats):
    first, second = (code(*r, repeats=repeats) for r in (rows, random.sample(rows, len(rows))))
    assert (rows_of(first), first.account) == (rows_of(second), second.account)


@given(arrays(bool, st.tuples(st.integers(0, 9), st.sampled_from([0, 3, 31, 32, 70]))))
def test_distinct_sets_rebuild_the_rows(chosen):
    sets, place = distinct_sets(chosen)
    assert np.array_equal(sets[place], chosen)
    assert len(sets) == len({row.tobytes() for row in chosen})


@pytest.mark.parametrize(
    ("rule", "labels", "said"),
    [
        ("distinct", ["x", "y"], "further votes: 1."),
        ("keep", ["x", "x", "y"], "kept as votes: 2."),
        ("merge", ["x|y"], "all their labels: 2."),
    ],
)
def test_rules_for_repeats(rule, labels, said):
    table = code(("u", "a", "x"), ("u", "a", "y"), ("u", "a", "x"), repeats=rule)
    assert [row[2] for row in rows_of(table)] == labels
    assert said in " ".join(table.account)


def test_a_string_is_one_label_and_a_list_is_several():
    cells = ["joy", ["joy", "sad"], {"sad"}, np.array(["joy"]), [], None, np.nan]
    table = code(*(("u", n, cell) for n, cell in enumerate(cells)))
    assert [row[2] for row in rows_of(table)] == ["joy", "joy|sad", "sad", "joy", "", "", ""]


def test_spellings_of_a_label_are_one_class_and_are_reported():
    spellings = ["Mild joy", "Mild joy", "mild  JOY", "\uff2dild joy"]
    table = code(*(("u", n, label) for n, label in enumerate(spellings)))
    assert list(table.classes) == ["Mild joy"]
    assert "The label 'mild  JOY' was read as 'Mild joy'." in table.account


def test_annotators_that_differ_in_case_stay_apart_and_are_reported():
    table = code(("u", "bob", "x"), ("u", "Bob", "x"), ("u", "ann", "x"))
    assert table.account[-1].endswith("count apart: 'Bob', 'bob'.")
    assert "Items whose ids" in code(("u", "a", "x"), ("U", "a", "x")).account[-1]


def test_a_whole_number_saved_as_a_float_is_pointed_out():
    assert code(("7", "a", "x"), ("7.0", "b", "x")).account[-1].endswith("apart: '7', '7.0'.")


def test_a_slash_within_a_name_or_a_taxonomys_path_is_no_separator():
    cells = ["a", "b", "a/c", '[["a", "b"]]']
    assert list(code(*((n, "w", cell) for n, cell in enumerate(cells))).classes) == [
        "a",
        "a/b",
        "a/c",
        "b",
    ]


def test_listed_classes_may_differ_only_in_case():
    table = code(("u", "a", "a"), ("v", "a", "A"), classes=["a", "A"])
    assert [row[2] for row in rows_of(table)] == ["a", "A"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("u,a,joy\n,b,joy", {}, "row 3: item is empty"),
        ("u,a,joy\nu,,joy", {}, "row 3: annotator is empty"),
        ("u,a,joy\nu,b,jyo", {"classes": ["joy"]}, "row 3: 'jyo' is not among the classes 'joy'"),
        ('u,a,"joy, sad"\nu,b,joy\nu,c,sad', {}, "looks like several labels.*--separator=','"),
        ("u,a,joy|sad", {"separator": ";"}, "holds '[|]'"),
        ('u,a,"joy;sad"\nu,b,joy', {}, "looks like several labels.*--separator=';'"),
        ('u,a,"joy\nsad"\nu,b,joy', {}, "looks like several labels"),
        ('u,a,"[{""label"": ""joy""}]"', {}, "is nested data"),
        ("u,a," + "[" * 100_000, {}, "is nested data"),
        ("1.23457E+15,a,joy", {}, "row 2: item is 1.23457E.15, a long id that a spreadsheet"),
        ('u,a,"[0, 1, 0]"', {}, "a 1 or 0 for each class"),
        ('u,a,"[0, 1]"\nu,b,"[1, 0]"', {}, "a 1 or 0 for each class"),
        ('u,a,"[true, false]"', {}, "a 1 or 0 for each class"),
        ("u,a,joy/sad\nu,b,joy\nu,c,sad", {}, "looks like several labels.*--separator='/'"),
        ("u,a,joy\n#NAME?,a,joy", {}, "row 3: item is #NAME.*error in place of the value"),
        *(
            (f"u,a,?\nu,b,{gap}", {"skip": ["?"]}, f"row 3: '{gap}' may be a gap or a label")
            for gap in ("NA", "N/A", "NULL", "<NA>", "#NV", "#REF!")
        ),
        ("u,a," + "x" * 1001, {}, "1,001 characters in the label 'xxx"),
        ("", {}, "there are no votes"),
        ("\n".join(f"u,a,text {n}" for n in range(2001)), {}, "2,001 different labels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_name_the_file_and_the_cause(tmp_path, rows, options, message):
    path = tmp_path / "votes.csv"
    path.write_text(f"item,annotator,labels\n{rows}\n")
    with pytest.raises(InputError, match=f"votes.csv.*{message}"):
        read_votes(path, Layout(**options))


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MOST_CELLS", "4 votes times classes"), ("MOST_ANSWERS", "2 different answers")],
)
def test_limits_on_label_sets(monkeypatch, limit, message):
    monkeypatch.setattr(labels_module, limit, 1)
    with pytest.raises(InputError, match=f"{message}, and the limit is 1"):
        code(("u", "a", "x"), ("v", "a", "y"))


def gold_of(*rows):
    return code_gold(pd.DataFrame(rows), "gold", code(("u", "a", "joy"), ("v", "a", "joy")))


def test_gold_follows_the_votes_spelling_and_reports_what_is_new():
    table, gold = gold_of(("v", "JOY|awe"), ("v", "awe|joy"), ("stranger", "x"))
    assert (list(table.classes), table.votes.chosen.shape) == (["joy", "awe"], (2, 2))
    assert (gold.item.tolist(), gold.chosen.tolist()) == ([1], [[True, True]])
    assert "left out: 'stranger'" in table.account[-2] and "'awe'" in table.account[-1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [([("x", "joy")], "none of its items"), ([("u", "joy"), ("u", "")], "row 1: other labels")],
)
def test_unusable_gold_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        gold_of(*rows)


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("['joy', \"don't\"]", "don't|joy"),
        ("['joy' 'sad']", "joy|sad"),
        ("{'joy'}", "joy"),
        ("('joy',)", "joy"),
        ('["\\u559c\\u3073"]', "喜び"),
        ('{"choices": ["joy", "sad"]}', "joy|sad"),
        ('[["mood", "joy"]]', "mood/joy"),
        ("[0, 2]", "0|2"),
        ("[np.str_('joy'), np.int64(1)]", "1|joy"),
        ('c("joy", "sad")', "joy|sad"),
        ("character(0)", ""),
        ("[]", ""),
        ("{}", ""),
        ("[laughs]", "[laughs]"),
        ("(1)", "(1)"),
    ],
)
def test_lists_as_programs_save_them(cell, labels):
    assert rows_of(code(("u", "a", cell))) == [("u", "a", labels)]


def test_numbers_and_marks_that_programs_respell_are_one_class():
    cells = ["1", "1", "1.0", "don't", "don't", "don\u2019t"]
    assert list(code(*((n, "a", cell) for n, cell in enumerate(cells))).classes) == ["1", "don't"]


@given(arrays(np.int64, st.integers(0, 9), elements=st.integers(-2, 40)))
def test_ranks_agree_with_numpy(numbers):
    places, distinct = rank_numbers(numbers)
    assert distinct.tolist() == np.unique(numbers).tolist()
    assert distinct[places].tolist() == numbers.tolist()


@pytest.mark.parametrize(
    ("singles", "doubles", "split"),
    [(30, "u", True), (300, "uv", True), (5, "u", False), (300, "uu", False)],
)
def test_only_rare_double_ticks_that_nobody_seconds_are_split(singles, doubles, split):
    rows = [(f"i{n}", "a", "x") for n in range(singles)]
    whole = rows + [(item, f"b{n}", "x|y") for n, item in enumerate(doubles)]
    halves = [(item, f"b{n}", label) for n, item in enumerate(doubles) for label in "xy"]
    table = code(*whole)
    assert rows_of(table) == sorted(rows + halves if split else whole)
    assert ("Votes with several labels" in table.account[-1]) == split
    assert rows_of(code(*whole, repeats="merge")) == sorted(whole)


@given(
    st.sampled_from(["", "clip_0000", "喜び"]),
    st.lists(st.text("07aZ é喜", min_size=1, max_size=9), min_size=1),
    st.sampled_from(["str", "string[python]", "category", object]),
    st.integers(0, 3),
)
def test_text_ids_are_ranked_as_python_sorts_them(prefix, ends, dtype, cut):
    texts = [prefix + end for end in ends]
    column = pd.Series(["unused", *texts], dtype="str")
    codes, ids = code_ids(pd.concat([column[1 : 1 + cut], column[1 + cut :]]).astype(dtype), "")
    assert (list(ids), list(ids[codes])) == (sorted(set(texts)), texts)


def test_ids_that_look_alike_are_pointed_out():
    table = code(
        ("u", "Zo\u00e9", "x"), ("u", "Zoe\u0301", "x"), ("u", "\uff41", "x"), ("u", "a", "x")
    )
    assert len(table.annotators) == 4
    assert all(repr(name) in table.account[-1] for name in table.annotators)
