"""Turns the marks on annotators' tiers into votes on utterances, by their overlap in time."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.data.elan.reading import Mark, Tier
from madjax.data.labels import SEPARATOR, label_key, parse_labels, split_cell
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)


class Speaker(NamedTuple):
    names: set[str]  # their tiers' names, participants and {speaker} fields
    turns: list[Mark]


class LabelTier(NamedTuple):
    path: Path
    tier: Tier
    fields: dict[str, str]  # from the patterns


class Spoken(NamedTuple):
    """One speaker's utterances in one conversation."""

    items: np.ndarray
    start: np.ndarray
    end: np.ndarray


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
    by_attribute, graded = _named_by_attribute(every), _graded(every)
    spoken = {
        key: Spoken(rows["item"].to_numpy(), *rows[["start", "end"]].to_numpy(float).T)
        for key, rows in utterances.groupby(["conversation", "speaker"])
    }
    votes: dict[tuple[str, str], dict[str, None]] = {}
    strays, idle = [], []
    for conversation, own in tiers.items():
        by_annotator = defaultdict(list)
        for found in own:
            by_annotator[_annotator(found, by_attribute)].append(found)
        for annotator, theirs in by_annotator.items():
            if not any(found.tier.marks for found in theirs):
                idle.append(f"{annotator} in {conversation}")
                continue
            for found in theirs:
                keys = [(conversation, name) for name in _about(found, speakers[conversation])]
                candidates = [spoken[key] for key in keys if key in spoken]
                for item in (i for c in candidates for i in c.items) if unmarked == "none" else ():
                    votes.setdefault((item, annotator), {})
                for mark in found.tier.marks:
                    labels = _labels(mark.value, found.fields.get("label"), graded, separator)
                    items = joined(mark, candidates)
                    for item in items:
                        votes.setdefault((item, annotator), {}).update(dict.fromkeys(labels))
                    if labels and not items:
                        strays.append(f"{found.path.name}, {found.tier.name}, {mark.start:g} s")
    if idle:
        log.info("No votes, as their tiers are empty: %s.", some_of(idle))
    if strays:
        log.warning("Left out, as they fit no utterance: the labels at %s.", some_of(strays))
    if not any(votes.values()):
        raise InputError(f"{source}: no label on the annotators' tiers fits an utterance")
    rows = sorted((*key, SEPARATOR.join(labels)) for key, labels in votes.items())
    table = pd.DataFrame(rows, columns=["item", "annotator", "labels"])
    classes = parse_labels(table["labels"], str(source), SEPARATOR, None).classes
    log.info("Annotators: %s.", some_of(sorted(set(table["annotator"])), 12))
    log.info("Classes: %s.", some_of(classes, 20))
    return table


def joined(mark: Mark, candidates: Sequence[Spoken]) -> list[str]:
    """The utterances with which it shares half of the shorter one's time, or more.

    A mark is about one speaker: the one for whom the shared time is most of the time of either.
    """
    best, found, length = 0.0, [], mark.end - mark.start
    for items, start, end in candidates:
        overlap = np.minimum(end, mark.end) - np.maximum(start, mark.start)
        fits = 2 * overlap >= np.minimum(end - start, length) - 1e-6
        shared = overlap[fits].sum()
        if (fit := shared / max((end - start)[fits].sum() + length - shared, length)) > best:
            best, found = fit, list(items[fits])
    return found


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


def _graded(tiers: Sequence[LabelTier]) -> set[str]:
    """The {label} fields whose marks differ in their values, such as yes and no."""
    values = defaultdict(set)
    for _, tier, fields in tiers:
        if "label" in fields:
            values[fields["label"]] |= {label_key(mark.value) for mark in tier.marks if mark.value}
    return {label for label, found in values.items() if len(found) > 1}


def _labels(value: str, label: str | None, graded: set[str], separator: str) -> list[str]:
    if label and label not in graded:
        return [label]
    return [f"{label}={part}" if label else str(part) for part in split_cell(value, separator)]
