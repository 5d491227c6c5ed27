"""Reads a corpus folder for training, and refuses one that cannot be trained on."""

import hashlib
import json
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.ids import namesakes
from madjax.answers.labels import label_key
from madjax.answers.layouts import LAYOUT_FILE, code_answers, read_answers, read_layout
from madjax.answers.votes import Votes, VoteTable
from madjax.corpus.features import Feature, choose_streams, read_features, stored_items
from madjax.corpus.splits import SPLITS, named_split, names_in, seeded_split, with_val
from madjax.corpus.utterances import ANNOTATIONS, UTTERANCES, read_utterances
from madjax.errors import InputError, some_of
from madjax.tables import column_key, find_table

log = logging.getLogger(__name__)


class Corpus(NamedTuple):
    """The items that someone labelled, sorted by id, so that the order of rows changes nothing."""

    items: list[str]
    split: np.ndarray  # [N] "train", "val" or "test"
    speaker: np.ndarray  # [N] index into `speakers`
    speakers: list[str]
    votes: Votes
    annotators: list[str]
    classes: list[str]
    features: dict[str, Feature]
    utterances: pd.DataFrame  # the table's rows, in the order of `items`
    unlabelled: pd.DataFrame  # its other rows
    folder: Path

    def part(self, *splits: str) -> np.ndarray:
        """The indices of the items in these splits."""
        return np.flatnonzero(np.isin(self.split, splits))

    def votes_on(self, items: np.ndarray) -> Votes:
        """The votes on sorted `items`, which are numbered afresh from 0."""
        kept = np.isin(self.votes.item, items)
        item = np.searchsorted(items, self.votes.item[kept]).astype(np.int32)
        return Votes(item, self.votes.annotator[kept], self.votes.chosen[kept])

    def digest(self) -> str:
        """Changes when anything that a run reads does, and not when the folder moves."""
        streams = {
            name: (feature.encoder.weights or feature.encoder.name, feature.checksums)
            for name, feature in self.features.items()
        }
        names = [self.items, self.split.tolist(), self.speakers, self.annotators, self.classes]
        digest = hashlib.sha256(json.dumps([names, streams]).encode())
        for array in (self.speaker, *self.votes):
            digest.update(array.astype("<i4").tobytes())
        return digest.hexdigest()


def read_corpus(
    folder: Path,
    *,
    speaker_column: str = "speaker",
    split_column: str = "split",
    split_seed: int = 0,
    streams: str = "*",
    checked: slice = slice(None),
) -> Corpus:
    """Only the `checked` items' features are read now, to be compared with their checksums."""
    speaker_column, split_column = column_key(speaker_column), column_key(split_column)
    named = [] if split_column in ("split", "") else [split_column]
    utterances = read_utterances(folder, [speaker_column, *named])
    listing, annotations = find_table(folder / UTTERANCES), find_table(folder / ANNOTATIONS)
    log.info("%s lists %s utterances.", listing.name, f"{len(utterances):,}")
    table = _read_annotations(annotations, utterances, listing.name)
    unlabelled = utterances[~utterances["item"].isin(table.items)].sort_values("item")
    if len(unlabelled):
        log.warning("Left out, as nobody labelled them: %s.", some_of(unlabelled["item"]))
    utterances = utterances.iloc[pd.Index(utterances["item"]).get_indexer(table.items)]
    speaker, speakers = pd.factorize(utterances[speaker_column], sort=True)
    for note in namesakes("Speakers", speakers):
        log.warning(note)

    split = _split(utterances, listing, speaker_column, split_column, split_seed)
    votes, classes = _trainable_classes(table, split, annotations)
    features = read_features(folder, choose_streams(folder, streams), utterances, checked)
    for name, feature in features.items():
        if not feature.frames.length[split == "train"].any():
            raise InputError(f"{folder}: stream {name!r} has features for no training item")
    return Corpus(
        items=list(table.items),
        split=split,
        speaker=speaker,
        speakers=list(speakers),
        votes=votes,
        annotators=list(table.annotators),
        classes=classes,
        features=features,
        utterances=utterances,
        unlabelled=unlabelled,
        folder=folder,
    )


def with_bystanders(corpus: Corpus) -> tuple[pd.DataFrame, dict[str, Feature]]:
    """The items' rows and features, then those of the unlabelled rest of their conversations."""
    talks = names_in(corpus.unlabelled, "conversation")
    others = corpus.unlabelled[talks.isin(names_in(corpus.utterances, "conversation"))]
    if len(others):
        others = others[others["item"].isin(stored_items(corpus.folder, list(corpus.features)))]
    if not len(others):
        return corpus.utterances, corpus.features
    table = pd.concat([corpus.utterances, others])
    added = slice(len(corpus.items), None)
    return table, read_features(corpus.folder, list(corpus.features), table, checked=added)


def _read_annotations(path: Path, utterances: pd.DataFrame, listed_in: str) -> VoteTable:
    layout = read_layout(path.parent)
    try:
        answers = read_answers(path, layout)
        # The bias model learns one answer per annotator and item, however many rows hold it.
        table = _without_idle(code_answers(answers, layout, "merge")[0])
    except InputError as error:
        if " --" not in str(error):
            raise
        raise InputError(f"{error}. A corpus takes such flags as keys of {LAYOUT_FILE}") from None
    items = answers[0].rows.iloc[:, 0]
    for row, item in items[~items.isin(utterances["item"])].head(1).items():
        alike = [own for own in utterances["item"] if label_key(own) == label_key(item)]
        hint = f", which has {alike[0]!a} and not {item!a}" if alike else ""
        raise InputError(f"{path}, row {row}: item {item!r} is not in {listed_in}{hint}")
    log.info(" ".join(table.account))
    return table


def _without_idle(table: VoteTable) -> VoteTable:
    """Wide tables and skips name items and annotators that have no vote."""
    items, item = np.unique(table.votes.item, return_inverse=True)
    annotators, annotator = np.unique(table.votes.annotator, return_inverse=True)
    votes = table.votes._replace(item=item.astype(np.int32), annotator=annotator.astype(np.int32))
    return table._replace(
        votes=votes, items=table.items[items], annotators=table.annotators[annotators]
    )


def _trainable_classes(table: VoteTable, split: np.ndarray, path: Path) -> tuple[Votes, list[str]]:
    """Classes come from the training votes, so that a held-out label cannot shape the model."""
    seen = table.votes.chosen[split[table.votes.item] == "train"].any(axis=0)
    if not seen.any():
        raise InputError(f"{path}: no annotator chose any label for a training item")
    if not seen.all():
        log.warning("Left out, as no training item has them: %s.", some_of(table.classes[~seen]))
    classes = list(table.classes[seen])
    return table.votes._replace(chosen=table.votes.chosen[:, seen]), classes


def _split(
    utterances: pd.DataFrame, path: Path, speaker_column: str, split_column: str, seed: int
) -> np.ndarray:
    if split_column in utterances and (utterances[split_column] != "").any():
        split = named_split(utterances[split_column], str(path))
        kind, advice = "Split", f"mark some in the column {split_column!r}"
        if set(split) == {"train", "test"}:
            split = with_val(utterances, split, seed)
            kind = f"Split, with val taken from train (seed {seed})"
    else:
        # By the real speakers where they are given, so that regrouping them keeps the split.
        speakers = utterances["speaker" if "speaker" in utterances else speaker_column]
        split = seeded_split(list(names_in(utterances, "conversation")), list(speakers), seed)
        kind = f"With no split column, a seeded split (seed {seed})"
        advice = "a seeded split needs three conversations; add a column 'split'"
    for name in SPLITS:
        if name not in split:
            raise InputError(f"{path}: the {name} split is empty of labelled items; {advice}")
    log.info("%s: %s.", kind, ", ".join(f"{(split == name).sum():,} {name}" for name in SPLITS))
    return split
