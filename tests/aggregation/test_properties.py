"""What must hold for any votes. Sizes stay under the least padding, so examples compile once."""

from functools import partial
from unittest.mock import patch

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from madjax import aggregation
from madjax.aggregation import METHODS, Stopping, ballots, problem
from madjax.aggregation import ballot_sums as sums
from madjax.aggregation.padding import padded_length
from tests.aggregation.simulated import frame_of, problem_of, simulate

aggregate = partial(aggregation.aggregate, repeats="distinct")
CLASSES = ["x", "y", "z"]
ANSWERS = {"single": CLASSES, "multi": ["x|y", "z", "", "x", "y", "x|z", "y|z", "x|y|z"]}
every_method = pytest.mark.parametrize("method", METHODS)
both_kinds = pytest.mark.parametrize("kind", ANSWERS)


def any_votes(kind):
    """Ragged, with repeats and lone votes. The first three items bring in every class."""
    answers = ANSWERS[kind]
    vote = st.tuples(st.integers(0, 7), st.integers(0, 9), st.sampled_from(answers))
    fixed = [(item, 0, answers[item]) for item in range(3)]
    return st.lists(vote, max_size=60).map(lambda rows: frame_of(*fixed, *rows))


@every_method
@both_kinds
@settings(max_examples=8)
@given(data=st.data())
def test_any_votes_give_probabilities_and_labels_that_agree(method, kind, data):
    frame = data.draw(any_votes(kind))
    result = aggregate(frame, method)
    chances, chosen = result.probabilities.to_numpy(), result.parts[0].estimate.chosen
    assert result.labels.index.tolist() == sorted(set(frame["item"]))
    for values in (chances, result.shares.to_numpy()):
        assert ((values >= 0) & (values <= 1 + 1e-5)).all()
    if kind == "multi" or method == "any":
        ticked = aggregate(frame, "any").parts[0].estimate.chosen
        assert_array_equal(chosen, ticked & (chances > 0.5 + 1e-6))
    else:
        assert_allclose(chances[chosen], chances.max(1), atol=1e-5)
        assert method == "ids" or np.allclose(chances.sum(1), 1, atol=1e-5)


@every_method
@both_kinds
@settings(max_examples=5)
@given(data=st.data())
def test_annotators_who_all_agree_are_believed(method, kind, data):
    answers = ANSWERS[kind]
    truth = answers[:3] + data.draw(st.lists(st.sampled_from(answers), max_size=9))
    rows = [(item, who, said) for item, said in enumerate(truth * 3) for who in "abcde"]
    assert aggregate(frame_of(*rows), method).labels.tolist() == truth * 3


# ebcc's random starts, and the trees of adds_*, which break ties by index, depend on order.
@pytest.mark.parametrize("method", ["auto", "vote", "any", "ds", "ids", "dds", "one_coin", "bwa"])
@both_kinds
@settings(max_examples=5)
@given(data=st.data(), items=st.permutations(range(8)), classes=st.permutations(CLASSES))
def test_the_order_of_items_and_classes_changes_only_rounding(method, kind, data, items, classes):
    frame, rounds = data.draw(any_votes(kind)), Stopping(3, 0.0)
    first = aggregate(frame, method, stopping=rounds).probabilities
    renamed = frame.assign(item=np.take(items, frame["item"]))
    second = aggregate(renamed, method, classes=classes, stopping=rounds).probabilities
    assert_allclose(first, second.loc[np.take(items, first.index), CLASSES], atol=1e-3)


@both_kinds
@given(data=st.data())
def test_vote_shares_equal_a_count_by_pandas(kind, data):
    frame = data.draw(any_votes(kind)).drop_duplicates()
    ticks = pd.DataFrame({name: frame["labels"].str.contains(name) for name in CLASSES})
    with patch.object(problem, "_SLICE", 7):
        found = aggregate(frame, "vote").probabilities
    assert_allclose(found, ticks.groupby(frame["item"]).mean(), atol=1e-6)


@every_method
@both_kinds
@settings(max_examples=5)
@given(data=st.data())
def test_gold_stands_whatever_the_votes(method, kind, data):
    frame = data.draw(any_votes(kind))
    gold = data.draw(st.dictionaries(st.integers(0, 2), st.sampled_from(ANSWERS[kind]), min_size=1))
    result = aggregate(frame, method, gold=pd.Series(gold))
    assert result.labels[list(gold)].tolist() == list(gold.values())
    assert np.isfinite(result.probabilities).all(axis=None)


@both_kinds
@settings(max_examples=5)
@given(data=st.data())
def test_working_in_slices_changes_no_table(kind, data):
    frame, names = data.draw(any_votes(kind)), ("annotators", "agreement", "review", "shares")
    with patch.object(problem, "_SLICE", 7):
        result = aggregate(frame)
        sliced = [getattr(result, name) for name in names]
    whole = aggregate(frame)
    for name, table in zip(names, sliced, strict=True):
        pd.testing.assert_frame_equal(table, getattr(whole, name), atol=1e-4, check_like=True)


def test_an_item_may_have_more_votes_than_16_bits_count():
    frame = frame_of(*((0, who, "x|y" if who % 100 else "") for who in range(70_000)))
    assert_allclose(aggregate(frame, "vote").probabilities, [[0.99, 0.99]])
    assert ballots.question_per_class(problem_of(frame)).counts[0, 0].tolist() == [700, 69_300]


@jax.jit
def both_sums(given, of_item, of_cell):
    return sums.sum_by_cell(given, of_item), sums.sum_by_item(given, of_cell)


@both_kinds
@pytest.mark.parametrize("width", [1, 4])
@settings(max_examples=10)
@given(data=st.data())
def test_sums_in_rows_and_blocks_equal_sums_vote_by_vote(kind, width, data):
    votes = problem_of(data.draw(any_votes(kind)))
    ticks, annotator = votes.sets[votes.answer], votes.annotator[:, None]
    with patch.multiple(ballots, _BLOCK=40, _SLOTS_FOR_FEW=width):
        laid_out = (ballots.one_question if kind == "single" else ballots.question_per_class)(votes)
    cells = zip(laid_out.cell_annotator.tolist(), laid_out.cell_answer.tolist(), strict=True)
    place = {cell: index for index, cell in enumerate(cells)}
    said = ticks.argmax(1)[:, None] if kind == "single" else ticks
    cell = np.vectorize(lambda *key: place[key])(annotator, said)
    question, item = np.arange(said.shape[1]), votes.item[:, None]

    random = np.random.default_rng(0)
    of_item, of_cell = (
        random.random((len(rows), len(question), 3), np.float32)
        for rows in (laid_out.counts, laid_out.cell_answer)
    )
    by_cell, by_item = np.zeros_like(of_cell), np.zeros_like(of_item)
    np.add.at(by_cell, (cell, question), of_item[item, question])
    np.add.at(by_item, (item, question), of_cell[cell, question])
    found = both_sums(laid_out, of_item, of_cell)
    assert_allclose(found[0], by_cell, rtol=1e-5)
    assert_allclose(found[1], by_item, rtol=1e-5)


@given(st.lists(st.integers(1, 12) | st.integers(1, 100_000), min_size=1, max_size=50))
def test_rows_hold_every_vote_and_stay_in_proportion_to_them(votes):
    item, filled = ballots._rows(np.array(votes), len(votes), 1000)
    assert np.bincount(item.ravel(), filled.sum(-1).ravel())[: len(votes)].tolist() == votes
    assert filled.sum() == sum(votes)
    assert filled.size <= 2.5 * sum(votes) + 1024


@given(st.integers(1, 10**8))
def test_padding_is_small(length):
    assert length <= padded_length(length, 1) <= min(2 * length, length * 9 / 8 + 4096)


@pytest.mark.parametrize(
    ("method", "kind"), [("auto", "single"), ("auto", "multi"), ("ds", "multi"), ("bwa", "single")]
)
def test_padding_items_change_nothing(method, kind, monkeypatch):
    frame = simulate(kind)[0]
    tables = ("probabilities", "shares") if kind == "single" else ("probabilities",)
    padded = aggregate(frame, method)
    expected = [getattr(padded, name) for name in tables]
    monkeypatch.setattr(ballots, "_padded_items", lambda votes: votes.num_items)
    exact = aggregate(frame, method)
    for name, values in zip(tables, expected, strict=True):
        assert_allclose(getattr(exact, name), values, atol=1e-4)
