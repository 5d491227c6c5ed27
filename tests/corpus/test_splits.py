from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from madjax.corpus.splits import SHARES, SPLITS, Split, kept_apart, seeded_split, with_val


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), min_size=1), st.integers(0, 9))
def test_conversations_stay_whole_whatever_the_row_order(rows, seed):
    units, speakers = ([str(value) for value in column] for column in zip(*rows, strict=True))
    split = seeded_split(units, speakers, seed)
    assert len(set(zip(units, split, strict=True))) == len(set(units))
    assert len(set(split)) == min(3, len(set(units)))
    assert list(seeded_split(units[::-1], speakers[::-1], seed)[::-1]) == list(split)


@pytest.mark.parametrize("seed", range(5))
def test_every_speaker_of_paired_conversations_is_in_every_part(seed):
    rows = [(f"{a}-{b}", str(who)) for a in range(8) for b in range(a) for who in (a, b)]
    units, speakers = zip(*rows, strict=True)
    assert pd.crosstab(list(speakers), seeded_split(units, speakers, seed)).to_numpy().all()


@pytest.mark.parametrize("items_each", [1, 100])
def test_shares_hold_for_speakers_with_one_unit_or_many(items_each):
    units = [str(number) for number in range(400)]
    speakers = [str(number // items_each) for number in range(400)]
    counts = Counter(seeded_split(units, speakers, 0))
    assert [counts[name] / 400 for name in SPLITS] == pytest.approx(SHARES, abs=0.01)
    assert list(seeded_split(units, speakers, 0)) != list(seeded_split(units, speakers, 1))


@pytest.mark.parametrize(("unit", "size"), [("speaker", 20), ("conversation", 5), ("item", 1)])
def test_val_is_taken_from_train_as_test_was(unit, size):
    number = np.arange(600)
    table = pd.DataFrame({"item": number, "speaker": number // 20, "conversation": number // 5})
    table = table.astype(str)
    given = np.where(number // size % 3 == 0, "test", "train")
    units = kept_apart(table, given == "train", given == "test").to_numpy(str)
    split = with_val(Split(given, given == "", units), 0).part
    assert ((split == "test") == (given == "test")).all()
    assert (split == "val").sum() == pytest.approx(0.15 * 400, abs=20)
    val, train = table[split == "val"], table[split == "train"]
    assert not val[unit].isin(train[unit]).any()
    assert val["speaker"].isin(train["speaker"]).any() == (unit != "speaker")


@pytest.mark.parametrize("seed", range(6))
def test_val_and_train_both_get_a_question_that_few_speakers_were_asked(seed):
    split = Split.all_training(np.ones(100, bool), np.arange(100) // 5)
    rare = np.arange(20)
    assert set(with_val(split, seed, [np.arange(100), rare]).part[rare]) == {"train", "val"}
