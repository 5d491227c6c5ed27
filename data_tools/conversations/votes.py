"""Turns annotators' tiers into votes: who made each, whom it is about, and what they saw."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from madjax.answers.labels import SEPARATOR, label_key, parse_labels, split_cell
from madjax.answers.layouts.ticks import read_ticks
from madjax.corpus.elan.reading import Mark, Tier
from madjax.data_tools.conversations.marks import Spoken, joined, seen_count
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)


class Speaker(NamedTuple):
    names: set[str]  # their tiers' names, participants and {speaker} fields
    turns: list[Mark]


class LabelTier(NamedTuple):
    path: Path
    tier: Tier
    fields: dict[str, str]  # from the patterns


def collect_votes(
    utterances: pd.DataFrame,
    speakers: Mapping[str, Mapping[str, Speaker]],
    tiers: Mapping[str, Sequence[LabelTier]],
    separator: str,
    unmarked: str,
    source: Path,
) -> pd.DataFrame:
    """`speakers` and `tiers` are by conversation."""
    every = [tier for own in tiers.values() for tier in own]
    by_attribute, ticks = _named_by_attribute(every), _ticks(every)
    spoken = {
        key: Spoken(rows["item"].to_numpy(), *rows[["start", "end"]].to_numpy(float).T)
        for key, rows in utterances.groupby(["conversation", "speaker"])
    }
    # An annotator's tiers about the same speakers were filled in together.
    sittings: dict[tuple[str, str, tuple[str, ...]], list[LabelTier]] = defaultdict(list)
    for name, own in tiers.items():
        for found in own:
            about = tuple(s for s in _about(found, speakers[name]) if (name, s) in spoken)
            sittings[name, _annotator(found, by_attribute), about].append(found)
    votes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    notes: dict[str, list[str]] = defaultdict(list)
    for (name, annotator, about), theirs in sittings.items():
        candidates, marked = [spoken[name, speaker] for speaker in about], set()
        for found in theirs:
            for mark, labels in zip(
                found.tier.marks, _labels(found, ticks, separator), strict=True
            ):
                marked.update(items := joined(mark, candidates))
                for item in items:
                    votes[annotator][item] += labels
                if labels and not items:
                    place = f"{found.path.name}, {found.tier.name}, {mark.start:g} s"
                    notes["Left out, as they fit no utterance: the labels at"].append(place)
        order = sorted(
            pair for own in candidates for pair in zip(own.start, own.items, strict=True)
        )
        flags = [item in marked for _, item in order]
        seen = seen_count(flags) if unmarked == "none" else 0
        for _, item in order[:seen]:
            votes[annotator].setdefault(item, [])
        who = f"{annotator} on {' and '.join(about)} in {name}"
        if not marked:
            notes["No votes, as their tiers are empty:"].append(who)
        elif 0 < seen < len(order):
            notes["No later votes, as they seem to stop:"].append(f"{who}, {order[seen][0]:g} s")
        elif seen and not any(flags[len(flags) // 2 :]):
            note = "Taken as finished, with no mark in the second half (see --unmarked):"
            notes[note].append(who)
    for note, places in notes.items():
        log.warning("%s %s.", note, some_of(places, 12))
    return _table(votes, source)


def _table(votes: Mapping[str, Mapping[str, list[str]]], source: Path) -> pd.DataFrame:
    rows = sorted(
        (item, annotator, SEPARATOR.join(dict.fromkeys(labels)))
        for annotator, own in votes.items()
        for item, labels in own.items()
    )
    if not any(labels for _, _, labels in rows):
        raise InputError(f"{source}: no label on the annotators' tiers fits an utterance")
    table = pd.DataFrame(rows, columns=["item", "annotator", "labels"])
    classes = parse_labels(table["labels"], str(source), SEPARATOR, None).classes
    counts = (f"{who}: {sum(map(bool, own.values()))} of {len(own)}" for who, own in votes.items())
    log.info("Annotators, and how many of their votes have a label: %s.", some_of(counts, 20))
    log.info("Classes: %s.", some_of(classes, 20))
    return table


def _about(found: LabelTier, speakers: Mapping[str, Speaker]) -> list[str]:
    """The speaker that the tier names or depends on; failing that, all."""
    known = {label_key(name): speaker for speaker, own in speakers.items() for name in own.names}
    known |= {label_key(speaker): speaker for speaker in speakers}
    if (field := found.fields.get("speaker")) and label_key(field) not in known:
        raise InputError(
            f"{found.path}: tier {found.tier.name!r} is about {field!r}, who is none of the "
            f"speakers {some_of(speakers)}; check {{speaker}} in --utterances and --annotators"
        )
    for name in (field, *found.tier.ancestors, found.tier.participant):
        if name and label_key(name) in known:
            return [known[label_key(name)]]
    return list(speakers)


def _annotator(found: LabelTier, by_attribute: bool) -> str:
    if name := found.fields.get("annotator") or by_attribute * found.tier.annotator:
        return name
    if found.fields.keys() & {"speaker", "label"}:
        raise InputError(
            f"{found.path}: cannot tell who made tier {found.tier.name!r}; put {{annotator}} in "
            "--annotators or --files"
        )
    return found.tier.name


def _named_by_attribute(tiers: Sequence[LabelTier]) -> bool:
    """Whether ELAN's annotator field tells them apart. Copied tiers all keep their maker's."""
    unnamed = [found for found in tiers if "annotator" not in found.fields]
    roles = {
        (path, tier.annotator, tier.participant, tier.ancestors, *fields.items())
        for path, tier, fields in unnamed
        if tier.annotator
    }
    return len(roles) == len(unnamed)


def _ticks(tiers: Sequence[LabelTier]) -> dict[tuple[str, str], bool]:
    """By {label} and value, whether it says yes. Labels with other values are not in it."""
    values: dict[str, set[str]] = defaultdict(set)
    ticks: dict[tuple[str, str], bool] = {}
    for _, tier, fields in tiers:
        if "label" in fields:
            values[fields["label"]] |= {mark.value for mark in tier.marks}
    for label, found in values.items():
        with suppress(InputError):
            chosen = read_ticks(pd.DataFrame({label: sorted(found)}, dtype=str), "")[0][:, 0]
            ticks |= {(label, value): yes for value, yes in zip(sorted(found), chosen, strict=True)}
    return ticks


def _labels(
    found: LabelTier, ticks: Mapping[tuple[str, str], bool], separator: str
) -> list[list[str]]:
    """Those of each of its marks."""
    label, values = found.fields.get("label"), [mark.value for mark in found.tier.marks]
    if label is None:
        return [list(map(str, split_cell(value, separator))) for value in values]
    if not any(values):
        return [[label] for _ in values]
    return [
        [label] * int(ticks[label, value])
        if (label, value) in ticks
        else [f"{label}={part}" for part in split_cell(value, separator)]
        for value in values
    ]
