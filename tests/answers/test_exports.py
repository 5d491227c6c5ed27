"""Other tools' exports need no flags, and several files are one input. All votes are invented."""

import json
from pathlib import Path

import pandas as pd
import pytest

from madjax.aggregation import aggregate
from madjax.aggregation.inputs import VoteInput, read_vote_input
from madjax.answers.labels import join_labels
from madjax.errors import InputError

EXPORTS = Path(__file__).parents[1] / "fixtures" / "exports"


def read(sources, gold=None, **layout):
    return read_vote_input(VoteInput(sources, layout, gold))[:2]


def votes_of(table):
    item, annotator, chosen = table.votes
    rated = table.question.kind == "rating"
    answers = chosen[:, 0].tolist() if rated else join_labels(chosen, table.classes)
    return list(zip(table.items[item], table.annotators[annotator], answers, strict=True))


def votes(sources, **layout):
    [table], _ = read(sources, **layout)
    return votes_of(table)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="export.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return save


PRODIGY = {"item": "audio", "annotator": "_annotator_id", "labels": "accept"}
SURVEY = {"separator": ","}


@pytest.mark.parametrize(
    ("name", "flags", "labels", "counts"),
    [
        (
            "prodigy.jsonl",
            PRODIGY,
            {"c1.wav": "calm", "c2.wav": "tense", "c3.wav": "calm|tense"},
            "5 votes on 3 items by 3 annotators, in 2 classes, with 0 repeats and 4 skips",
        ),
        (
            "label_studio_min.json",
            {"item": "id", "labels": "mood"},
            {"1": "bored|calm", "2": "tense"},
            "6 votes",
        ),
        (
            "qualtrics.csv",
            {"item_columns": "Q*", "annotator": "ResponseId", **SURVEY},
            {"Q1": "calm", "Q2": "tense", "Q3": "bored|calm"},
            "9 votes on 3 items by 3 annotators",
        ),
        (
            "form_commas.csv",
            {"item_columns": "Clip*", "annotator": "Name", **SURVEY},
            {"Clip 1": "Upset (angry, annoyed)", "Clip 2": "Calm"},
            "by 3 annotators, in 3 classes",
        ),
        (
            "toloka_expired.tsv",
            {"item": "INPUT:text", "annotator": "ASSIGNMENT:worker_id", "labels": "OUTPUT:r"},
            {"x": "no", "y": "no"},  # Both workers failed the control task x.
            "4 votes on 2 items by 2 annotators",
        ),
    ],
)
def test_an_export_reads_alike_with_flags_and_without(name, flags, labels, counts):
    result = aggregate(EXPORTS / name, "vote")
    assert result.labels.to_dict() == labels and counts in str(result)
    assert votes(EXPORTS / name) == votes(EXPORTS / name, **flags)


@pytest.mark.parametrize("flags", [{}, {"labels": "mood"}])
def test_label_studios_regions_are_items(flags):
    assert votes(EXPORTS / "label_studio_regions.json", **flags) == [
        ("1#t=0,2", "1", "calm"),
        ("1#t=0,2", "2", "tense"),
        ("1#t=5,7", "1", "tense"),
        ("1#t=5,7", "2", "calm"),
    ]


def flat(*cells):
    rows = [{"id": 1, "annotator": n, "annotation_id": n, "audio": "a.wav"} for n in (1, 2)]
    return [row | {"field": cell} for row, cell in zip(rows, cells, strict=True)]


def as_csv(rows):
    cells = pd.DataFrame(rows).map(lambda c: json.dumps(c) if isinstance(c, list | dict) else c)
    return cells.to_csv(index=False)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (([{"rating": 5}], [{"rating": 3}]), [("1", "1", 5), ("1", "2", 3)]),
        (([{"number": 0}], ""), [("1", "1", 0)]),
        (("a, b", {"choices": ["c", "d"]}), [("1", "1", "a, b"), ("1", "2", "c|d")]),
        (([{"taxonomy": [["a", "b"]]}], ""), [("1", "1", "a/b"), ("1", "2", "")]),
        (
            [[{"start": s, "end": 2.5, "labels": [x]}] for s, x in ((0.5, "a"), (0.6, "b"))],
            [("1#t=0.5,2.5", "1", "a"), ("1#t=0.5,2.5", "2", "b")],
        ),
    ],
)
def test_label_studios_flat_shapes(saved, cells, expected):
    assert votes(saved(flat(*cells), "min.json")) == expected
    assert votes(saved(as_csv(flat(*cells)))) == expected


@pytest.mark.parametrize("cell", [["calm", "tense"], [{"x": 1, "rectanglelabels": ["face"]}]])
def test_regions_without_times_are_refused(saved, cell):
    with pytest.raises(InputError, match="regions of 'field' have no start and end"):
        read(saved(flat(cell, cell), "min.json"))


def test_prodigys_binary_tasks_are_a_question_for_each_label(saved):
    tasks = [("A", "accept"), ("B", "reject"), ("B", "ignore")]
    rows = [
        {"text": "t", "label": label, "answer": answer, "_input_hash": 1, "_session_id": f"s{n}"}
        for n, (label, answer) in enumerate(tasks)
    ]
    tables, _ = read(saved(rows, "db.json"))
    assert {table.question.name: votes_of(table) for table in tables} == {
        "A": [("t", "s0", "accept")],
        "B": [("t", "s1", "reject")],
    }


def test_argilla_nested_and_flattened(saved):
    answers = {"mood": ["calm", "calm"], "stars": [4, 5], "why": ["Low voice", "Slow"]}
    nested = {
        name: [{"value": value, "user_id": user} for value, user in zip(own, "ab", strict=True)]
        for name, own in answers.items()
    }
    record = {"id": "r", "mood.suggestion": "tense"}
    for name, own in answers.items():
        record[f"{name}.responses"] = [*own, own[0] * 2]
        record[f"{name}.responses.users"] = [*"abc"]
        record[f"{name}.responses.status"] = ["submitted", "submitted", "discarded"]
    frame = pd.DataFrame([record, {"id": "s"}])
    frame.to_parquet(parquet := saved("", "flat.parquet"))
    export = saved([{"id": "r", "fields": {"text": "t"}, "responses": nested}], "nested.json")
    for source in (export, frame, saved(frame.to_csv(index=False)), parquet):
        (mood, stars), _ = read(source, kind={"stars": "rating"})
        assert votes_of(mood) == [("r", "a", "calm"), ("r", "b", "calm")]
        assert votes_of(stars) == [("r", "a", 4), ("r", "b", 5)]


def test_qualtrics_leaves_out_previews_timers_and_unanswered_questions(saved):
    ids = ["status", "_recordId", "QID1", "QID1_3_TEXT", "QID2_PAGE_SUBMIT", "QID3"]
    rows = [
        ["Response Type", "Response ID", "Mood", "Other", "Timing", "Mood"],
        [json.dumps({"ImportId": name}) for name in ids],
        ["Survey Preview", "R_0", "x", "", "1.5", "x"],
        ["IP Address", "R_1", "Yes, very,No", "odd", "2.5", "-99"],
    ]
    frame = pd.DataFrame(rows, columns=["Status", "ResponseId", "Q1", "Q1_3_TEXT", "Q2_Page", "Q3"])
    expected = [("Q1", "R_1", "No|Yes, very")]
    assert votes(saved(frame.to_csv(index=False)), item_columns="Q*") == expected
    frame.drop(index=1, columns="Q2_Page").to_excel(book := saved("", "q.xlsx"), index=False)
    assert votes(book) == expected


def qualtrics(texts, *rows):
    ids = ["status", "_recordId", *(name.replace("Q", "QID") for name in texts)]
    top = [["Type", "Response ID", *texts.values()], [json.dumps({"ImportId": n}) for n in ids]]
    cells = top + [[status, f"R_{n}", *answers] for n, (status, *answers) in enumerate(rows)]
    return pd.DataFrame(cells, columns=["Status", "ResponseId", *texts]).to_csv(index=False)


def test_qualtrics_codes_of_status(saved):
    kept, others = [0, 4, 16, 32, 48], [1, 2, 8, 9, 12, 17, 40]
    export = saved(qualtrics({"Q1": "Mood"}, *([status, "x"] for status in kept + others)))
    assert [who for _, who, _ in votes(export)] == [f"R_{n}" for n in range(len(kept))]


@pytest.mark.parametrize(
    ("cell", "kind", "answer"),
    [
        ("Low,Over 1,000 Hz", "multi-label", "Low|Over 1,000 Hz"),
        ("101,102", "multi-label", "101|102"),
        ("3,5", "rating", 3.5),
    ],
)
def test_qualtrics_commas_within_numbers(saved, cell, kind, answer):
    assert votes(saved(qualtrics({"Q1": "Pitch"}, [0, cell])), kind=kind) == [("Q1", "R_0", answer)]


def test_questions_about_the_respondent_are_no_items(saved):
    texts = {"Q1": "What is your gender?", "Q2_NPS_GROUP": "Group", "Q2": "The speaker's age"}
    assert votes(saved(qualtrics(texts, [0, 1, 2, 7])), kind="rating") == [("Q2", "R_0", 7)]
    form = saved("Timestamp,What is your name?,Age,Clip\n9:00,Kim,31,4\n")
    assert votes(form, kind="rating") == [("Clip", "Kim", 4)]
    rows = "".join(f"9:00,{20 + 5 * n},{n % 5 + 1},{n % 3 + 1}\n" for n in range(6))
    with pytest.raises(InputError, match="under 'Alter' may not be answers"):
        read(saved("Zeitstempel,Alter,A,B\n" + rows), kind="rating")


def test_label_studios_regions_on_two_channels_are_two_items(saved):
    regions = [{"start": 0, "end": 2, "channel": n, "labels": [x]} for n, x in enumerate("ab")]
    found = votes(saved(flat(regions, []), "min.json"))
    assert found == [("1#t=0,2", "1", "a"), ("1#t=0,2&channel=1", "1", "b")]


def test_mturks_batches_are_joined_by_their_input(saved):
    head = "HITId,WorkerId,AssignmentStatus,Input.url,Answer.Q\n"
    batches = [saved(f"{head}h{who},{who},Approved,u,x", f"{who}.csv") for who in "ab"]
    assert votes(batches) == [("u", "a", "x"), ("u", "b", "x")]


def test_a_sheet_that_an_annotator_did_not_finish_is_asked_about(saved):
    def sheet(name, labels):
        rows = (f"u{n},{label.strip()}\n" for n, label in enumerate(labels))
        return saved("item,labels\n" + "".join(rows), f"{name}.csv")

    sheets = [sheet("ann", "xy" * 10), sheet("bob", "xy" * 5 + " " * 10)]
    with pytest.raises(InputError, match=r"bob\.csv, row 12: the answers end here"):
        read(sheets)
    assert (len(votes(sheets, skip="")), len(votes(sheets, none=""))) == (30, 40)
    assert len(votes([sheets[0], sheet("cem", "x    " * 4)])) == 40


def test_ids_are_compared_across_questions(saved):
    table = saved("item,annotator,q,labels\nu,Ann,a,x\nv,ann,b,y\n")
    with pytest.raises(InputError, match="'Ann' and 'ann' may be one id or two"):
        read(table, question="q")
    tables, _ = read(table, question="q", ids="loose")
    assert list(map(votes_of, tables)) == [[("u", "Ann", "x")], [("v", "Ann", "y")]]


QUIZ = (
    "Timestamp,Username,Total score,Clip 1,Clip 1 [Score],Clip 1 [Feedback]\n"
    "2026/03/02 10:00 GMT+1,a@x.org,1.00 / 1,{},1.00 / 1,\n"
    "2026/03/02 10:05 GMT+1,b@x.org,0.00 / 1,{},0.00 / 1,Listen again\n"
)


@pytest.mark.parametrize("flags", [{}, {"item_columns": "Clip*"}])
def test_a_quizs_marks_are_no_items(saved, flags):
    found = votes(saved(QUIZ.format("Calm;Sad", "Sad")), **flags)
    assert found == [("Clip 1", "a@x.org", "Calm|Sad"), ("Clip 1", "b@x.org", "Sad")]
    found = votes(saved(QUIZ.format(4, 2)), kind="rating", **flags)
    assert [rating for *_, rating in found] == [4, 2]


def test_a_form_may_ask_each_item_in_the_same_words(saved):
    found = votes(saved("Timestamp,Mood?,Mood?\n9:00,Calm,Sad\n"))
    assert found == [("Mood?", "row 2", "Calm"), ("Mood? (2)", "row 2", "Sad")]


def test_a_label_that_holds_the_separator_is_asked_about(saved):
    form = saved(QUIZ.format('"Sad, Calm, but tired"', "Sad"))
    with pytest.raises(InputError, match="'Calm, but tired' may be one label or two"):
        read(form)
    assert votes(form, classes=["Calm, but tired", "Sad"])[0][2] == "Calm, but tired|Sad"


def test_tolokas_checkboxes_and_its_own_file_as_gold(saved):
    pool = saved(
        "INPUT:audio,OUTPUT:joy,OUTPUT:sad,GOLDEN:joy,GOLDEN:sad,ASSIGNMENT:worker_id\n"
        "u,true,true,false,true,a\nv,true,false,,,a\n"
    )
    for gold in (None, pool):
        [table], [known] = read(pool, gold)
        assert table.votes.chosen.tolist() == [[True, True], [True, False]]
        assert (known.item.tolist(), known.chosen.tolist()) == ([0], [[False, True]])


def test_mturk_needs_no_flags_for_one_answer(saved):
    batch = "HITId,WorkerId,AssignmentStatus,Answer.Q\nh,a,Approved,3\nh,b,Rejected,1\n"
    assert votes(saved(batch), kind="rating") == [("h", "a", 3)]


def test_a_missing_label_is_no_vote_under_crowd_kits_names(saved):
    frame = pd.DataFrame(
        {"task": [*"uuuvvv"], "worker": [*"abcabc"], "label": [1, None, None, 2, 2, 2]}
    )
    assert aggregate(frame, "vote").labels.tolist() == [1, 2]
    assert len(votes(saved(frame.to_csv(index=False)))) == 4
    assert len(votes(frame, none="")) == 6


def test_lists_where_ids_belong(saved):
    record = {"item": "u", "annotator": ["a", "b"], "labels": [["x", "y"], ["x"]]}
    assert votes(saved([record], "hub.json")) == [("u", "a", "x|y"), ("u", "b", "x")]
    with pytest.raises(InputError, match="not a list with one annotator for each answer"):
        read(saved([record | {"labels": "x"}], "hub.json"))
    with pytest.raises(InputError, match=r"item is the list .* --item"):
        read(saved([{"item": ["u", "v"], "annotator": "a", "labels": "x"}], "hub.json"))


BOTH = [("u", "ann", "x"), ("u", "bob", "y"), ("v", "ann", "y")]


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        ({"ann.csv": "item,labels\nu,x\nv,y", "bob.tsv": "Label\tItem\ny\tu"}, {}),
        ({"ann/a.csv": "item,labels\nu,x\nv,y", "bob/a.csv": "item,labels\nu,y"}, {}),
        (
            {
                "1.csv": "item,annotator,labels\nu,ann,x\nu,bob,y",
                "2.csv": "annotator;item;labels;note\nann;v;y;",
            },
            {},
        ),
        ({"1.csv": "item,bob,ann\nu,y,x", "2.csv": "item,ann\nv,y"}, {"wide": True}),
        (
            {"ann.csv": "item,x,y\nu,1,0\nv,0,1", "bob.csv": "item,Y,X\nu,1,0"},
            {"class_columns": "*"},
        ),
    ],
)
def test_several_files_are_one_input(saved, files, flags):
    assert votes([saved(text, name) for name, text in files.items()], **flags) == BOTH


def test_a_sheet_or_a_file_for_each_annotator(saved, tmp_path):
    sheets = {"ann": [("u", "x"), ("v", "y")], "bob": [("u", "y")], "Gold": [("u", "x")]}
    with pd.ExcelWriter(book := tmp_path / "votes.xlsx") as writer:
        for name, rows in sheets.items():
            frame = pd.DataFrame(rows, columns=["item", "labels"])
            frame.to_excel(writer, sheet_name=name, index=False)
            if name != "Gold":
                saved(frame.to_csv(), f"annotations/{name}.csv")
    with pytest.raises(InputError, match=r"'Gold' may be no annotator.*--sheet"):
        read(book)
    assert votes(book, sheet=["ann", "b*"]) == votes(tmp_path) == BOTH


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("item,annotator,labels\nv,a,x\n,a,x", r"2\.csv, row 3: item is empty"),
        ("item,annotator,labels\nu,a,y", r"2\.csv, row 2: 'a' has given 'u' another answer"),
        ("item,annotator,labels\nU,b,y", "'U' and 'u' may be one id or two; give --ids"),
        ("item,rater,labels\nu,b,x\nu,c,x", "'2' may be no annotator, or several"),
        ("item,annotator,mood\nu,a,y", r"2\.csv: no column 'labels'"),
    ],
)
def test_a_fault_in_one_of_several_files_is_placed(saved, second, message):
    with pytest.raises(InputError, match=message):
        read([saved("item,annotator,labels\nu,a,x", "1.csv"), saved(second, "2.csv")])


def test_each_question_has_a_flag_that_answers_it(saved):
    def long(*rows):
        return saved("item,annotator,labels\n" + "\n".join(rows))

    form, flags = saved("Name,C1\nKim,x\nKim,y", "form.csv"), {"item_columns": "C1"}
    with pytest.raises(InputError, match="two people"):
        read(form, annotator="Name", **flags)
    assert len(votes(form, annotator="Name", repeats="keep", **flags)) == 2
    for rows, message, answer, expected in [
        (
            ["u,Ann,x", "v,ann,x"],
            "--ids=loose",
            {"ids": "loose"},
            [("u", "Ann", "x"), ("v", "Ann", "x")],
        ),
        (
            ["u,a,not able", "u,b,notable"],
            "one label or two",
            {"classes": ["not able", "notable"]},
            [("u", "a", "not able"), ("u", "b", "notable")],
        ),
        (
            ["u,a,joy.", "u,b,joy"],
            "one label or two",
            {"classes": ["joy"]},
            [("u", "a", "joy"), ("u", "b", "joy")],
        ),
        (['u,a,"x;y"'], "--separator=';'", {"separator": ";"}, [("u", "a", "x|y")]),
        (
            [f"u,a,{x}" for x in "wxyz"],
            "--repeats=merge",
            {"repeats": "merge"},
            [("u", "a", "w|x|y|z")],
        ),
    ]:
        with pytest.raises(InputError, match=message):
            read(long(*rows))
        assert votes(long(*rows), **answer) == expected


def test_a_frame_takes_every_layout_and_keeps_its_types():
    wide = pd.DataFrame({"ann": [1.5, None], "bob": [2, 4]}, pd.Index([7, 8], name="clip"))
    assert votes(wide, item="clip", wide=True, kind="rating") == [
        (7, "ann", 1.5),
        (7, "bob", 2),
        (8, "bob", 4),
    ]
    assert votes(wide, item="clip", annotator_columns="ann", rules="low=s<2") == [(7, "ann", "low")]
    ticks = pd.DataFrame({"item": [7], "annotator": [1], "x": [True], "y": [0]})
    assert votes(ticks, class_columns=["x", "y"]) == [(7, 1, "x")]
