"""Questions and their kinds, from files and from frames. All votes are simulated."""

import numpy as np
import pandas as pd
import pytest

from madjax.aggregation import aggregate, aggregate_questions
from madjax.aggregation.inputs import VoteInput, read_vote_input
from madjax.errors import InputError

WIDE = pd.DataFrame(
    [
        (i, who, f"p{(i + (who == 'c')) % 2}", "xyz"[i % 3], i + 1)
        for i in range(4)
        for who in "abc"
    ],
    columns=["item", "annotator", "phase", "type", "ease"],
)
LONG = WIDE.melt(["item", "annotator"], var_name="asked", value_name="labels")
EXPECTED = ["phase:p0|type:x", "phase:p1|type:y", "phase:p0|type:z", "phase:p1|type:x"]


def read(folder, frame, gold=None, **layout):
    for name, table in (("votes", frame), ("gold", gold)):
        if table is not None:
            table.to_csv(folder / f"{name}.csv", index=False)
    known = None if gold is None else folder / "gold.csv"
    return read_vote_input(VoteInput(folder / "votes.csv", layout, known))[:2]


def by_vote(folder, frame, gold=None, **layout):
    tables, known = read(folder, frame, gold, **layout)
    return aggregate_questions(tables, "vote", gold=known)


def test_every_layout_of_two_questions_gives_one_answer_to_each(tmp_path):
    long = LONG[LONG["asked"] != "ease"]
    by_annotator = long.set_index(["item", "asked", "annotator"])["labels"].unstack().reset_index()
    for result in (
        by_vote(tmp_path, WIDE, labels="phase,TYPE"),
        by_vote(tmp_path, long, question="asked"),
        by_vote(tmp_path, by_annotator, question="asked", annotator_columns=["*"]),
        aggregate(WIDE, "vote", labels="phase,type"),
        aggregate(long, "vote", question="asked"),
    ):
        assert result.labels.tolist() == EXPECTED
        np.testing.assert_allclose(result.probabilities.sum(axis="columns"), 2, atol=1e-6)
        assert result.annotators["votes"].tolist() == [8, 8, 8]


@pytest.mark.parametrize("column", ["asked", "Question"])
def test_a_column_of_questions_is_never_passed_over(tmp_path, column):
    long = LONG.rename(columns={"asked": column})
    if column == "Question":  # Its name is enough, even where nobody answers two.
        long["annotator"] += long[column]
    with pytest.raises(InputError, match=f"give --question='{column}'"):
        read(tmp_path, long)
    assert len(read(tmp_path, long, repeats="keep")[0]) == 1


def test_an_item_may_lack_one_question():
    long = LONG.query("asked != 'ease' and not (item == 0 and asked == 'type')")
    result = aggregate(long, "vote", question="asked")
    assert result.labels[0] == "phase:p0"
    assert result.probabilities.loc[0].isna().tolist() == [False] * 2 + [True] * 3


@pytest.mark.parametrize(
    "gold",
    [
        {"item": [0], "type": ["z"]},
        {"item": [0], "labels": ["type:z"]},
        {"item": [0], "asked": ["type"], "labels": ["z"]},
    ],
)
def test_gold_on_one_of_several_questions(tmp_path, gold):
    result = by_vote(tmp_path, LONG.query("asked != 'ease'"), pd.DataFrame(gold), question="asked")
    assert result.labels.tolist() == ["phase:p0|type:z", *EXPECTED[1:]]


def with_second_ticks(share):
    rng = np.random.default_rng(0)
    first = rng.integers(6, size=3000)
    second = np.where(rng.random(3000) < share, (first + rng.integers(1, 6, 3000)) % 6, first)
    labels = [f"c{a}|c{b}" for a, b in zip(first, second, strict=True)]
    number = np.arange(3000)
    return pd.DataFrame({"item": number // 3, "annotator": number % 3, "labels": labels})


@pytest.mark.parametrize("share", [0.015, 0.04, 0.08])
def test_the_kind_is_asked_for_where_second_ticks_leave_it_in_doubt(share):
    frame = with_second_ticks(share)
    with pytest.raises(InputError, match="give --kind=single-label if they are slips"):
        aggregate(frame, "vote")
    assert (aggregate(frame, "vote", kind="single-label").labels.str.len() == 2).all()
    assert (aggregate(frame, "vote", kind="Multi label").labels == "").any()


@pytest.mark.parametrize(("share", "kind"), [(0.005, "single-label"), (0.2, "multi-label")])
def test_the_kind_is_inferred_where_it_is_plain(share, kind):
    assert aggregate(with_second_ticks(share), "vote").kind == kind


def test_a_stated_multi_label_question_may_have_a_row_for_each_label():
    frame = pd.DataFrame({"item": "u", "annotator": "a", "labels": ["x", "y"]})
    assert aggregate(frame, "vote", kind="multi-label").labels.tolist() == ["x|y"]


def test_ratings_and_choices_share_a_file(tmp_path):
    frame = WIDE.assign(ease=WIDE["ease"].astype(str).replace({"1": "1,5", "2": "", "3": "NA"}))
    (phase, ease), _ = read(tmp_path, frame, labels="phase,ease", kind=["ease=rating"])
    assert [phase.question.kind, ease.question.kind] == ["single-label", "rating"]
    assert ease.votes.item.tolist() == [0] * 3 + [3] * 3
    assert ease.votes.chosen[:, 0].tolist() == [1.5] * 3 + [4] * 3


def test_words_are_ratings_in_the_order_of_the_classes(tmp_path):
    frame = pd.DataFrame({"item": ["u", "v"], "ann": ["Agree", "so-so"], "bob": ["disagree", ""]})
    layout = {"annotator_columns": ["*"], "kind": ["rating"]}
    [table], _ = read(tmp_path, frame, classes=["disagree", "so-so", "agree"], **layout)
    assert table.votes.chosen[:, 0].tolist() == [3, 1, 2]
    with pytest.raises(InputError, match=r"row 2: the rating 'Agree' .* is no number"):
        read(tmp_path, frame, **layout)


def test_numbers_are_class_codes_until_the_user_says_otherwise():
    result = aggregate(WIDE, "vote", labels="ease")
    assert result.kind == "single-label" and "give --kind=rating" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "ordinal"}, "unknown kind of question 'ordinal'"),
        ({"kind": {"mood": "rating"}}, "names the question 'mood'"),
        ({"exclude": ["d"]}, "--exclude names 'd'"),
    ],
)
def test_wrong_statements_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        aggregate(WIDE, "vote", labels="phase", **options)


def test_an_excluded_annotator_leaves_no_trace():
    found = aggregate(WIDE, "vote", labels="phase", exclude="c")
    expected = aggregate(WIDE[WIDE["annotator"] != "c"], "vote", labels="phase")
    assert found.probabilities.to_numpy().tolist() == expected.probabilities.to_numpy().tolist()
    assert list(found.annotators.index) == ["a", "b"]
