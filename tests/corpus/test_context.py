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


def test_without_conversations_each_utterance_stands_alone():
    assert neighbours(pd.DataFrame({"item": list("ab")})) == {"a": "a a a", "b": "b b b"}
