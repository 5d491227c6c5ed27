import hashlib

import numpy as np
import pandas as pd
import pytest

from madjax.corpus.context import context_of


def neighbours(table):
    items = table["item"].to_numpy()
    return dict(zip(items, map(" ".join, items[context_of(table).nearby[:, 2:5]]), strict=True))


def test_ids_count_up_within_a_conversation():
    table = pd.DataFrame(
        {"item": ["a10", "x", "a9", "b1", "a2", "y"], "conversation": ["a", "", "a", "b", "a", ""]}
    )
    found = neighbours(table)
    assert [found[item] for item in ("a2", "a9", "a10")] == ["a2 a2 a9", "a2 a9 a10", "a9 a10 a10"]
    assert [found[item] for item in ("b1", "x")] == ["b1 b1 b1", "x x x"]
    assert context_of(table).progress == pytest.approx([5 / 6, 0.5, 0.5, 0.5, 1 / 6, 0.5])


def test_start_times_come_before_ids():
    table = pd.DataFrame({"item": list("abc"), "conversation": "c", "start": ["10", "9.5", "60"]})
    assert neighbours(table)["a"] == "b a c"


def hashed(count):
    items = [hashlib.sha1(bytes(number)).hexdigest()[:8] for number in range(count)]
    return pd.DataFrame({"item": items, "conversation": (np.arange(count) // 20).astype(str)})


@pytest.mark.parametrize("form", ["hex", "decimal", "one start"])
def test_ids_that_are_no_order_give_way_to_the_rows(form):
    table = hashed(60)
    if form == "decimal":
        table["item"] = [str(int(item, 16)) for item in table["item"]]
    table["start"] = "0" if form == "one start" else ""
    assert context_of(table).nearby[25].tolist() == list(range(22, 29))


@pytest.mark.parametrize("by", [["item"], ["conversation", "item"]])
def test_with_no_evident_order_utterances_stand_alone(by):
    assert context_of(hashed(60).sort_values(by, ignore_index=True)).lone.all()


def test_without_conversations_each_utterance_stands_alone():
    assert neighbours(pd.DataFrame({"item": list("ab")})) == {"a": "a a a", "b": "b b b"}


def test_ids_that_carry_a_time_are_an_order():
    items = [f"talk{c}-{time:07}" for c in (1, 2) for time in (95731, 13, 40007, 5202)]
    table = pd.DataFrame({"item": items, "conversation": list("11112222")})
    assert context_of(table).nearby[3, 2:5].tolist() == [1, 3, 2]
