"""Settles what counts as one vote: rows that repeat, and votes with a label too many."""

from typing import NamedTuple

import numpy as np

from madjax.answers.labels import distinct_sets
from madjax.errors import InputError, some_of

# For rows that share an item and an annotator. distinct: each different answer is one vote.
# keep: every row is a vote. merge: together they are one vote for all their labels.
REPEAT_RULES = ("distinct", "keep", "merge")
_FEWEST_CHANGES, _MANY_CHANGES = 3, 0.1  # rows, and their share of the votes


class CodedRows(NamedTuple):
    item: np.ndarray  # [V] int32
    annotator: np.ndarray  # [V] int32
    answer: np.ndarray  # [V] index into `sets`
    sets: np.ndarray  # [S, K] bool, or [S, 1] ratings

    def take(self, rows: np.ndarray) -> CodedRows:
        return CodedRows(self.item[rows], self.annotator[rows], self.answer[rows], self.sets)


def sort_rows(rows: CodedRows) -> CodedRows:
    """By item, annotator and answer. Sorting one packed number is far faster than an argsort."""
    item_bits, annotator_bits, answer_bits = (int(codes.max()).bit_length() for codes in rows[:3])
    if (bits := item_bits + annotator_bits + answer_bits) > 63:
        raise InputError("items times annotators times different answers is over the limit of 2^60")
    keys: np.ndarray = rows.item.astype(np.int32 if bits < 32 else np.int64)
    for codes, width in (rows.annotator, annotator_bits), (rows.answer, answer_bits):
        keys <<= width
        keys |= codes
    keys.sort()
    unpacked = []
    for width in answer_bits, annotator_bits:
        unpacked.append(keys.astype(np.int32))
        unpacked[-1] &= (1 << width) - 1
        keys >>= width
    return CodedRows(keys.astype(np.int32, copy=False), unpacked[1], unpacked[0], rows.sets)


def settle_repeats(rows: CodedRows, rule: str) -> tuple[CodedRows, int, list[str]]:
    """The votes in sorted `rows`, how many rows were repeats, and notes on those."""
    if rule not in REPEAT_RULES:
        raise InputError(f"unknown rule for repeats {rule!r}; choose {some_of(REPEAT_RULES)}")
    new_pair = _changes(rows.item) | _changes(rows.annotator)
    if not (repeats := len(new_pair) - int(np.count_nonzero(new_pair))):
        return rows, 0, []
    if rule == "keep":
        return rows, repeats, [f"Repeats kept as votes: {repeats:,}."]
    if rule == "merge":
        merged = np.logical_or.reduceat(rows.sets[rows.answer], new_pair.nonzero()[0])
        sets, answer = distinct_sets(merged)
        rows = rows.take(new_pair)._replace(answer=answer, sets=sets)
        return rows, repeats, [f"Repeats merged into one vote for all their labels: {repeats:,}."]
    new_answer = new_pair | _changes(rows.answer)
    same = len(new_answer) - int(np.count_nonzero(new_answer))
    notes = [f"Repeats of an annotator's same answer, dropped: {same:,}."] if same else []
    if same < repeats:
        notes.append(
            f"Repeats with a different answer, counted as further votes: {repeats - same:,}."
        )
    return rows.take(new_answer), repeats, notes


def refuse_many_changes(rows: CodedRows, source: str) -> None:
    """Few annotators change their minds so often: the sorted `rows` may each hold one label."""
    new_pair = _changes(rows.item) | _changes(rows.annotator)
    changes = np.count_nonzero(_changes(rows.answer) & ~new_pair)
    if changes >= max(_FEWEST_CHANGES, _MANY_CHANGES * np.count_nonzero(new_pair)):
        raise InputError(
            f"{source}: {changes:,} rows give an annotator's item another label; give "
            "--repeats=merge if a row holds one label of several, or else --repeats=distinct"
        )


def split_votes(rows: CodedRows, which: np.ndarray) -> CodedRows:
    """Each of these votes becomes a vote for each of its labels, as differing repeats are."""
    vote, label = rows.sets[rows.answer[which]].nonzero()
    whole = np.delete(np.arange(len(rows.item)), which)
    split = rows.take(np.concatenate([whole, which[vote]]))
    split.answer[len(whole) :] = len(rows.sets) + label
    sets, place = distinct_sets(np.concatenate([rows.sets, np.eye(rows.sets.shape[1], dtype=bool)]))
    return sort_rows(split._replace(answer=place[split.answer], sets=sets))


def _changes(codes: np.ndarray) -> np.ndarray:
    return np.concatenate([[True], codes[1:] != codes[:-1]])
