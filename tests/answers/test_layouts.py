"""Each layout gives the votes that a table with a row per vote gives."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from madjax.aggregation.inputs import VoteInput, read_vote_input
from madjax.answers.labels import join_labels
from madjax.answers.layouts import Layout, read_layout, read_votes
from madjax.errors import InputError


def read(folder, text, name="votes.csv", **layout):
    (folder / name).write_text(text, encoding="utf-8")
    return read_votes(folder / name, Layout(**layout))


def votes_of(table):
    item, annotator, chosen = table.votes
    pairs = zip(table.items[item], table.annotators[annotator], strict=True)
    return dict(zip(pairs, join_labels(chosen, table.classes), strict=True))


pairs = st.tuples(st.sampled_from(["007", "7", "u"]), st.sampled_from(["A", "a", "NA"]))


@given(st.dictionaries(pairs, st.sampled_from(["", "x", "y", "x|y"]), min_size=1))
def test_all_layouts_hold_the_same_votes(tmp_path_factory, votes):
    folder = tmp_path_factory.mktemp("layouts")
    long = pd.Series(votes, name="labels").rename_axis(["item", "annotator"])
    wide = long.replace("", "[]").unstack()
    ticks = pd.DataFrame({name: long.str.contains(name).astype(int) for name in "xy"})
    for table, layout in [
        (long, {}),
        (wide, {"annotator_columns": ["*"]}),
        (long.replace("", "n/a"), {"none": ["N/A"]}),
        (long.unstack(fill_value="?"), {"annotator_columns": ["*"], "none": [""], "skip": ["?"]}),
        (wide.T, {"item_columns": ["*"]}),
        (ticks, {"class_columns": ["*"]}),
        (ticks.astype(bool), {"class_columns": ["x..y"]}),
        (ticks * 4 + 1, {"rules": ["x=x>3", "y=4<y<=5"]}),
    ]:
        assert votes_of(read(folder, table.to_csv(), ids="exact", **layout)) == votes


def test_an_anonymous_form_has_an_annotator_per_row(tmp_path):
    form = 'Timestamp,Clip 1,Clip 2\n9:00,"joy, sad",joy\n9:05,,sad\n'
    table = read(tmp_path, form, item_columns=["clip *"], separator=",")
    assert votes_of(table) == {
        ("Clip 1", "row 2"): "joy|sad",
        ("Clip 2", "row 2"): "joy",
        ("Clip 2", "row 3"): "sad",
    }
    assert table.account == (
        "2 rows: 3 votes on 2 items by 2 annotators, in 2 classes, with 0 repeats and 0 skips.",
        "Classes: 'joy', 'sad'.",
        "Taken as multi-label: an item may have several; --kind overrules it.",
        "Columns of items: 'Clip 1', 'Clip 2'.",
        "Empty cells, taken as not looked at: 1.",
        "Columns passed over: 'Timestamp'.",
    )


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("u,a,1,0\nu,b,0,0\nu,c,,", {"a": "joy", "b": ""}),
        ("u,a,WAHR,FALSCH", {"a": "joy"}),
        ("u,a,x,\nu,b,,", {"a": "joy", "b": ""}),
        ("u,a,Joy,\nu,b,,sad", {"a": "joy", "b": "sad"}),
        ("u,a,\u25cb,\u00d7\nu,b,1.0,YES", {"a": "joy", "b": "joy|sad"}),
    ],
)
def test_marks_in_columns_of_classes(tmp_path, rows, expected):
    table = read(tmp_path, f"item,annotator,joy,sad\n{rows}", class_columns=["*"])
    assert {who: labels for (_, who), labels in votes_of(table).items()} == expected


def test_a_gap_among_ones_and_zeros_is_told(tmp_path):
    table = read(tmp_path, "item,annotator,x,y\nu,a,0,1\nu,b,1", class_columns=["*"])
    assert table.account[-1] == "Empty cells among 1 and 0, taken as 0: 1."


def test_wildcards_leave_out_the_columns_that_describe_items(tmp_path):
    table = read(tmp_path, "item,Audio,a\nu,u.wav,x", annotator_columns=["*"])
    assert votes_of(table) == {("u", "a"): "x"}
    assert "Columns passed over: 'Audio'." in table.account
    table = read(tmp_path, "item,annotator,text,end\nu,a,hi,1", class_columns=["end"])
    assert votes_of(table) == {("u", "a"): "end"}


def test_ratings_in_a_wide_table_with_decimal_commas(tmp_path):
    text = "item;a;b;c;d\nu;4;4,5;\uff11\uff10;NA\n"
    rules = ["fluency<=4", "top=fluency=10"]
    table = read(tmp_path, text, annotator_columns=["*"], rules=rules, skip=["NA"])
    assert votes_of(table) == {("u", "a"): "fluency<=4", ("u", "b"): "", ("u", "c"): "top"}
    assert table.account[0].endswith("and 1 skip.")


@pytest.mark.parametrize("status", ["AssignmentStatus", "ASSIGNMENT:status"])
def test_rejected_work_is_no_vote(tmp_path, status):
    text = (
        f"IN:url\tOUT:mood\tworker_id\t{status}\nu\tjoy\ta\tAPPROVED\n\t\t\t\nv\tx\tb\tRejected\n"
    )
    table = read(tmp_path, text, item="IN:url", annotator="worker_id", labels="OUT:mood")
    assert (votes_of(table), list(table.items)) == ({("u", "a"): "joy"}, ["u", "v"])
    assert "Rows that are rejected, and so no vote: 1." in table.account


def test_crowd_kits_names_and_an_empty_answer_as_a_skip(tmp_path):
    table = read(tmp_path, "task,worker,label\nu,a,joy\nu,b,\n", skip=[""])
    assert votes_of(table) == {("u", "a"): "joy"}


WIDE = {"annotator_columns": ["*"]}
RATED = "item,annotator,s,t\nu,a,"
LONG = "item,annotator,labels\nu1,a,x\nu1,b,y\nu2,a,y\n"
SCORES = "item,a,b\n" + "".join(f"u{n},{n % 5 + 1},3\n" for n in range(40))
MEANS = "item,a,b,Mittel\n" + "".join(f"u{n},{n},3,{(n + 3) / 2}\n" for n in range(6))
FORM = "Time,Role,Clip 1,Clip 2\n9:00,Student,Task,x\n9:01,Worker,x,Task\n9:02,Student,x,x\n"


@pytest.mark.parametrize(
    ("text", "layout", "shape"),
    [
        (FORM, {"item_columns": ["Clip*"]}, (2, 3)),
        ("Clip 1,Clip 2\nx,x\nTask,Worker\n", {"item_columns": ["*"]}, (2, 2)),
        ("Clip study\n" + FORM, {"item_columns": ["Clip*"]}, (2, 3)),
        ("Unnamed: 0,item,a,b\n0,u,1,2\n1,v,2,2", WIDE, (2, 2)),
        (",a,b\nu,x,y\nv,,\nw,y,y", {**WIDE, "item": "Unnamed: 0"}, (3, 2)),
        (SCORES + "practice,1,3", WIDE, (41, 2)),
        ("word,a,b\nkind,1,2\nmean,2,1\nword,2,2", {**WIDE, "item": "word"}, (3, 2)),
        ("item,a,b,c\n" + "".join(f"u{n},{n},{n},{n}\n" for n in range(6)), WIDE, (6, 3)),
        ("item,a,b,,c\nu,x,x,,x\nv,x,y,,x", WIDE, (2, 3)),
        ("item,a,b\nu,x,very rare", WIDE, (1, 2)),
        (LONG + "u3,NA,None\npractice,a,x", {}, (4, 3)),
        (LONG + "u3,a,NA", {"classes": ["x", "y", "NA"]}, (3, 2)),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_votes_that_resemble_headers_totals_or_gaps_are_kept(tmp_path, text, layout, shape):
    table = read(tmp_path, text, **layout)
    assert (len(table.items), len(table.annotators)) == shape


def panel(seed, noise=1.0, items=60):
    """Five annotators' ratings from 1 to 5."""
    random = np.random.default_rng(seed)
    ratings = random.uniform(1, 5, (items, 1)) + random.normal(0, noise, (items, 5))
    return pd.DataFrame(ratings.round().clip(1, 5).astype(int), columns=[*"abcde"]).rename_axis(
        "item"
    )


@pytest.mark.parametrize("place", [0, 5])
@pytest.mark.parametrize(
    ("kind", "column"),
    [
        ("single-label", lambda votes: votes.mode(axis=1)[0]),
        ("single-label", lambda v: v.mode(axis=1)[0].where(v.mode(axis=1)[1].isna(), "tie")),
        ("rating", lambda votes: votes.mean(axis=1)),
        ("rating", lambda votes: votes.mean(axis=1).round()),
        ("rating", lambda votes: votes.median(axis=1)),
        ("rating", lambda votes: votes.std(axis=1).round(2)),
        ("rating", lambda votes: votes.max(axis=1)),
        ("rating", lambda votes: votes.count(axis=1)),
        ("rating", lambda votes: votes.index + 1),
    ],
)
def test_a_column_made_from_the_votes_is_asked_about_whatever_its_name(
    tmp_path, place, kind, column
):
    votes = panel(0)
    votes.insert(place, "x", column(votes))
    with pytest.raises(InputError, match=r"under 'x' may not be answers.*FIRST\.\.LAST"):
        read(tmp_path, votes.to_csv(), **WIDE, kind=[kind])
    table = read(tmp_path, votes.to_csv(), annotator_columns=["a..e"], kind=[kind])
    assert list(table.annotators) == [*"abcde"]


@pytest.mark.parametrize("kind", ["single-label", "rating"])
@pytest.mark.parametrize("noise", [0.05, 0.3, 1])
def test_annotators_who_agree_are_not_taken_for_summaries(tmp_path, kind, noise):
    table = read(tmp_path, panel(1, noise).to_csv(), **WIDE, kind=[kind])
    assert len(table.annotators) == 5


def test_columns_that_share_answers_only_with_each_other_are_asked_about(tmp_path):
    with pytest.raises(InputError, match="under 'heard', 'checked' may not"):
        read(tmp_path, panel(0).assign(heard="yes", checked=["yes", "no"] * 30).to_csv(), **WIDE)


def test_an_id_may_be_spelled_like_a_header_or_a_total(tmp_path):
    words = "item,annotator,labels\nword,a,noun\nitem,b,thing\nrun,a,noun\n"
    assert "item" in read(tmp_path, words).items
    rows = pd.DataFrame({"item": ["u1", "u2", "u3", "item"], "annotator": [*"aaab"]})
    rows.assign(labels=[*"xxxy"]).to_parquet(tmp_path / "votes.parquet")
    assert "item" in read_votes(tmp_path / "votes.parquet").items
    norms = "item,a,b\nhappy,7.5,8.1\nmean,2.2,1.5\ncalm,6,6.3\n"
    with pytest.raises(InputError, match="if it is an id, give --ids=exact"):
        read(tmp_path, norms, **WIDE, kind=["rating"])
    assert "mean" in read(tmp_path, norms, **WIDE, kind=["rating"], ids="exact").items


def test_a_slip_is_found_on_a_scale_with_half_steps(tmp_path):
    with pytest.raises(InputError, match=r"the rating '55' .* is far from the rest \(1 to 5\)"):
        read(tmp_path, SCORES + "u40,4.5,55", **WIDE, kind=["rating"])


def test_a_long_tables_other_columns_are_told(tmp_path):
    table = read(tmp_path, "item,annotator,label,note\nu,a,x,y")
    assert table.account[-1] == "Columns passed over: 'note'."


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("item,a,b\nu,x,x", {}, "no column 'annotator'.*--annotator-columns"),
        ("HITId,WorkerId\nu,x", {}, "among 'HITId', 'WorkerId'; give --item"),
        ("item,a,,c\nu,x,x,x", WIDE, "row 2: column 3 has no name"),
        ("item,a,a\nu,x,x", WIDE, "two columns are named 'a'"),
        ("item,a,b\nu,x,NA", WIDE, "row 2: 'NA' may be a gap or a label"),
        ("item,a,b\nu,1,2\nTotal,1,2", WIDE, "row 3: 'Total' looks like a summary"),
        pytest.param(SCORES + "Mean,3,3\nSD,1.4,0", WIDE, "row 42: 'Mean' looks like a", id="mean"),
        pytest.param(SCORES + "Summe,120,120", WIDE, "'Summe' looks like a summary", id="sum"),
        (LONG + "Total,2,3", {"ids": "exact"}, "row 5: 'Total' looks like a summary"),
        (LONG + "Grand Total,2,3", {}, "row 5: 'Grand Total' looks like a summary"),
        (FORM + "Anzahl,,3,3", {"item_columns": ["Clip*"]}, "row 5: 'Anzahl' looks like a summary"),
        ("item,a,b\nID,Mood,Mood\nu1,x,y\nu2,x,y\nu3,x,y", WIDE, "row 2: 'ID' .* second header"),
        ("item,ann,bob\nu,x,y\nitem,bob,cem\nv,x,y", WIDE, "row 3: .* a second header"),
        (LONG + "annotator,item,labels\nw1,u3,x", {}, "row 5: .* a second header"),
        (MEANS, WIDE, "under 'Mittel' may not be answers"),
        (FORM, {"item_columns": ["*"]}, "under 'Time' may not be answers"),
        pytest.param(
            SCORES.replace("b", "b,Notes") + "v1,1,3,9", WIDE, "under 'Notes'", id="sparse notes"
        ),
        ("item,a,b,Notes,c\nu,x,x,,x\nv,x,x,too quiet,x", WIDE, "under 'Notes'"),
        ("item,a,b,,Legend\nu,x,x,,x\nv,x,y,,y", WIDE, "under 'Legend'"),
        ("item,a,b\n,x,x", WIDE, "row 2: item is empty"),
        ("item\nu", WIDE, "no column of answers"),
        ("item,a,b,note\n" + "u,x,x,hello\n" * 5, WIDE, "under 'note' may not be answers"),
        ("item,a,b,Majority\nu,x,x,x", WIDE, "under 'Majority' may not be answers"),
        ("item,annotator\nu,a", {"class_columns": ["*"]}, "no column of answers"),
        ("item,annotator,label,label 2\nu,a,x,y", {}, "'label 2' may hold answers too"),
        ("item,a,b,Majority vote\nu,x,x,x", WIDE, "under 'Majority vote' may not be answers"),
        ("item,a,b\nu,1,2\nTotal (n=40),1,2", WIDE, r"'Total \(n=40\)' looks like a summary"),
        ("item,R 1,R mean\nu,1,1", {"annotator_columns": ["R*"]}, "under 'R mean'"),
        ("item,secs,a,b\n" + "u,30,1,2\n" * 5, {**WIDE, "kind": ["rating"]}, "under 'secs'"),
        ("annotator,C\na,x\nAnswer key,x", {"item_columns": ["C"]}, "row 3: .* no annotator"),
        (LONG + "u3,a|b,x|y", {}, "may be several annotators"),
        (LONG + "u3,a,x and y", {}, "--separator=' and '"),
        pytest.param(SCORES.replace("u9,", "Subtotal,"), WIDE, "row 11: 'Subtotal'", id="subtotal"),
        (RATED + "1,3", {"class_columns": ["s,t"]}, "row 2: t is '3', not 1 or 0"),
        (RATED + "\u25cb,x", {"class_columns": ["s,t"]}, "row 2: t is 'x'"),
        (RATED + "1,", {"rules": ["s<2", "t<2"]}, "row 2: the rating '' under 't' is no number"),
        pytest.param(RATED + "1" * 99_999 + "x,1", {"rules": ["s<2"]}, "no number", id="long"),
        (RATED + "inf,1", {"rules": ["s<2"]}, "'inf' under 's' is no number"),
        (RATED + '"1,234",1', {"rules": ["s<2"]}, "a decimal comma or a thousands comma"),
        (RATED + "1,1", {"rules": ["s"]}, "cannot read the rule 's'"),
        (RATED + "1,1", {"rules": ["low=s<2", "low=t<2"]}, "two rules name the same class"),
        (RATED + "1,1", {"rules": ["s<2"], "labels": "t"}, "both rules and labels"),
        (RATED + "1,1", {"labels": "item"}, "'item' cannot serve twice"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, layout, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **layout)


def test_label_studio(tmp_path):
    def field(name, kind, value):
        return {"type": kind, "from_name": name, "value": {kind: value}}

    full = [field("mood", "choices", ["joy"]), field("topic", "taxonomy", [["a", "b"]])]
    annotations = [
        {"completed_by": "a", "result": [*full, field("stars", "rating", 2)]},
        {"completed_by": "b", "result": full, "was_cancelled": True},
        {"completed_by": {"id": 3}, "result": []},
    ]
    tasks = [{"id": 1, "data": {"clip": "u"}, "annotations": annotations}]
    export = json.dumps([*tasks, {"id": 2, "data": {"clip": "v"}, "annotations": []}])
    with pytest.raises(InputError, match="--labels from its fields, 'mood', 'topic', 'stars'"):
        read(tmp_path, export, "export.json", labels="tone")
    table = read(tmp_path, export, "export.json", labels="mood")
    assert votes_of(table) == {("1", "a"): "joy", ("1", "3"): ""}
    assert list(table.items) == ["1", "2"] and table.account[0].endswith("and 1 skip.")
    assert "Fields passed over: 'topic', 'stars'." in table.account
    with pytest.raises(InputError, match=r"no column 'audio' among 'id', 'data.clip'"):
        read(tmp_path, export, "export.json", labels="mood", item="audio")
    table = read(tmp_path, export, "export.json", labels="topic", item="clip")
    assert votes_of(table)["u", "a"] == "a/b"
    assert votes_of(read(tmp_path, export, "e.json", rules=["stars<3"])) == {("1", "a"): "stars<3"}
    with pytest.raises(
        InputError, match=r"not as Label Studio exports it: it lacks 'completed_by'"
    ):
        read(tmp_path, '[{"id": 1, "annotations": [{}]}]', "export.json")


@pytest.mark.parametrize("gold", ["item,labels\nu,LOW", "Task;low;high\nu;1;0", "item,s\nu,1"])
def test_gold_as_labels_ticks_or_ratings(tmp_path, gold):
    (tmp_path / "votes.csv").write_text("item,annotator,s\nu,a,5")
    (tmp_path / "gold.csv").write_text(gold)
    layout = {"rules": ["low=s<2", "high=s>4"]}
    given = VoteInput(tmp_path / "votes.csv", layout, gold=tmp_path / "gold.csv")
    assert read_vote_input(given)[1][0].chosen.tolist() == [[True, False]]


def gold_of(folder, gold, votes=LONG, **layout):
    (folder / "votes.csv").write_text(votes)
    (folder / "gold.csv").write_text(gold)
    given = VoteInput(folder / "votes.csv", layout, gold=folder / "gold.csv")
    [table], [known], _ = read_vote_input(given)
    return dict(zip(table.items[known.item], join_labels(known.chosen, table.classes), strict=True))


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ("item,label,gold\nu1,x,y", "any of 'label', 'gold' could be the gold"),
        ("item,gold\nu1,x\nu2,", "row 3: is empty, though every vote has one label"),
        ("item,gold\nu1,x\nu2,NA", "row 3: 'NA' may be a gap"),
    ],
)
def test_gold_that_could_mean_two_things_is_refused(tmp_path, gold, message):
    with pytest.raises(InputError, match=message):
        gold_of(tmp_path, gold)


def test_empty_gold_is_no_label_unless_it_is_skipped(tmp_path):
    partly = "item,gold\nu1,x\nu2,"
    assert gold_of(tmp_path, partly, skip=[""]) == {"u1": "x"}
    assert gold_of(tmp_path, partly + "[]") == {"u1": "x", "u2": ""}
    assert gold_of(tmp_path, partly, LONG + "u2,b,") == {"u1": "x", "u2": ""}
    assert gold_of(tmp_path, "item,labels\nu2,") == {"u2": ""}


def test_a_class_may_be_called_gold(tmp_path):
    assert gold_of(tmp_path, "item,x,gold\nu1,0,1", LONG.replace("y", "gold")) == {"u1": "gold"}


@pytest.mark.parametrize("labels", ["x|y", "x;y"])
def test_gold_may_use_our_separator_or_the_votes(tmp_path, labels):
    (tmp_path / "votes.csv").write_text("item,annotator,labels\nu,a,x;y")
    (tmp_path / "gold.csv").write_text(f"item,labels\nu,{labels}")
    given = VoteInput(tmp_path / "votes.csv", {"separator": ";"}, gold=tmp_path / "gold.csv")
    assert read_vote_input(given)[1][0].chosen.tolist() == [[True, True]]


@pytest.mark.parametrize(
    ("text", "message"),
    [("item = ", "not TOML"), ("tall = true", "unknown key 'tall'"), ("item = 1", "must be text")],
)
def test_a_bad_layout_file_is_refused(tmp_path, text, message):
    (tmp_path / "layout.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_layout(tmp_path)


def test_real_exports(real_data):
    exports = real_data / "exports"
    layout = Layout(annotator="Pseudo", item_columns=["Image*"], separator=",")
    form = read_votes(exports / "google_form.csv", layout)
    long = read_votes(real_data / "votes/football/annotations.csv")
    assert list(votes_of(form).values()) == list(votes_of(long).values())
    batch = read_votes(
        exports / "mturk_batch.csv", Layout("Input.sent_id", "WorkerId", "Answer.Q1")
    )
    assert batch.votes.chosen.shape == (60, 4)
    studio = read_votes(exports / "label_studio.json")
    assert len(studio.votes.item) == 16 and studio.account[0].endswith("and 2 skips.")
    assert "Killed/Feloniously Killed" in studio.classes
