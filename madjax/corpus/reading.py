"""Reads a corpus folder for training, and refuses one that cannot be trained on."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.ids import namesakes
from madjax.corpus.answers import Answered, read_corpus_answers
from madjax.corpus.context import context_of
from madjax.corpus.corpus import Corpus
from madjax.corpus.features import choose_streams, first_alike, read_features, stored_items
from madjax.corpus.splits import (
    SPLITS,
    Split,
    deal_folds,
    kept_apart,
    named_split,
    names_in,
    seeded_split,
    with_val,
)
from madjax.corpus.utterances import UTTERANCES, read_utterances
from madjax.errors import InputError, some_of
from madjax.questions import MULTI_LABEL, RATING, column_names, spans
from madjax.tables import column_key, find_table

log = logging.getLogger(__name__)

NOBODY = "all"  # the one speaker of a corpus that names none


class Reading(NamedTuple):
    """The config fields that say how a corpus is read. docs/training.md describes them."""

    streams: str = "*"
    speaker_column: str = "speaker"
    split_column: str = "split"
    split_seed: int = 0
    folds: str | int = ""
    kind: str = ""
    skip_missing: bool = False


_USUAL = Reading()


def read_corpus(folder: Path, how: Reading = _USUAL, checked: slice = slice(None)) -> Corpus:
    """Only the `checked` items' features are read now, to be compared with their checksums."""
    speaker_column, split_column = column_key(how.speaker_column), column_key(how.split_column)
    folds = column_key(str(how.folds or ""))
    named = [speaker_column, *([] if folds else [split_column])]
    listed = read_utterances(folder, [c for c in named if c not in ("speaker", "split", "")])
    listing = find_table(folder / UTTERANCES)
    log.info("%s lists %s utterances.", listing.name, f"{len(listed):,}")
    listed = listed.sort_values("item")
    if "speaker" not in listed and speaker_column in listed:  # Folds and val keep these apart.
        listed["speaker"] = listed[speaker_column]
    answers = read_corpus_answers(folder, pd.Index(listed["item"]), listing.name, how.kind)
    streams = choose_streams(folder, how.streams)
    encoded = listed["item"].isin(stored_items(folder, streams)).to_numpy()

    voted = answers.voted
    labelled = voted | ~np.isnan(answers.gold).all(axis=1)
    kept = labelled & encoded if how.skip_missing else labelled
    for why, left_out in (
        ("nobody labelled them", ~labelled),
        ("they lack features", labelled > kept),
    ):
        if left_out.any():
            log.warning("Left out, as %s: %s.", why, some_of(listed["item"][left_out]))
    utterances, voted, answers = listed[kept], voted[kept], answers.on(np.flatnonzero(kept))
    speaker, speakers = _speakers(utterances, speaker_column, listing)
    fold = _folds(utterances, folds, how.split_seed, listing) if folds else None
    split = (
        _split(utterances, answers, listing, speaker_column, split_column, how.split_seed)
        if fold is None
        else Split.all_training(voted, kept_apart(utterances, fold != fold[0], fold == fold[0]))
    )
    answers = _trainable(answers, (split.part == "train") | split.spare, folder)

    talks = names_in(listed, "conversation")
    table = pd.concat([utterances, listed[~kept & encoded & talks.isin(talks[kept])]])
    features = read_features(folder, streams, table, checked, "give --config.skip_missing=true")
    for name, feature in features.items():
        if not feature.frames.length[np.flatnonzero(split.part == "train")].any():
            raise InputError(f"{folder}: stream {name!r} has features for no training item")
    return Corpus(
        items=list(utterances["item"]),
        split=split,
        fold=fold,
        **answers._asdict(),
        speaker=speaker,
        speakers=speakers,
        original=first_alike(features, len(utterances)),
        utterances=table,
        features=features,
        context=context_of(table),
    )


def _speakers(utterances: pd.DataFrame, column: str, path: Path) -> tuple[np.ndarray, list[str]]:
    if column not in utterances or (utterances[column] == "").all():
        return np.zeros(len(utterances), int), [NOBODY]
    speaker, speakers = pd.factorize(_filled(utterances, column, path), sort=True)
    for note in namesakes("Speakers", speakers):
        log.warning(note)
    return speaker, list(speakers)


def _filled(utterances: pd.DataFrame, column: str, path: Path) -> pd.Series:
    if (empty := utterances[column] == "").any():
        raise InputError(f"{path}, row {empty.idxmax()}: {column} is empty")
    return utterances[column]


def _folds(utterances: pd.DataFrame, folds: str, seed: int, path: Path) -> np.ndarray:
    if folds.isdecimal():
        fold = deal_folds(utterances, int(folds), seed, str(path))
    elif folds in utterances:
        fold = _filled(utterances, folds, path).to_numpy(str)
    else:
        columns = some_of(utterances.columns, 20)
        raise InputError(f"{path}: config.folds is {folds!r}; give a number, or one of {columns}")
    if len(np.unique(fold)) < 2:
        raise InputError(f"{path}: config.folds={folds} gives one fold, and two are needed")
    return fold


def _split(
    utterances: pd.DataFrame,
    answers: Answered,
    path: Path,
    speaker_column: str,
    split_column: str,
    seed: int,
) -> Split:
    voted = answers.voted
    if split_column in utterances and (utterances[split_column] != "").any():
        part = named_split(utterances[split_column], str(path))
        part[(part == "train") & ~voted] = ""
        spare, advice = np.zeros(len(part), bool), f"mark some in the column {split_column!r}"
    else:
        # By the real speakers where they are given, so that regrouping them keeps the split.
        column = "speaker" if "speaker" in utterances else speaker_column
        speakers = utterances.reindex(columns=[column], fill_value="")[column]
        part = np.full(len(utterances), "test", "U5")  # Gold without votes can only be scored.
        units = names_in(utterances, "conversation")
        part[voted] = seeded_split(list(units[voted]), list(speakers[voted]), seed)
        spare, advice = (
            part == "val",
            "a seeded split needs three conversations; add a column 'split'",
        )
        log.info("With no split column, the split is seeded (seed %d).", seed)
    for name in SPLITS[::2]:
        if name not in part:
            raise InputError(f"{path}: the {name} split is empty of labelled items; {advice}")
    held_out = part == ("val" if "val" in part else "test")
    split = Split(part, spare, kept_apart(utterances, part == "train", held_out).to_numpy(str))
    if (voted & (part == "val")).any():
        return split
    return with_val(split, seed, [own.item for own in answers.votes])


def _trainable(answers: Answered, train: np.ndarray, folder: Path) -> Answered:
    """Drops the multi-label classes that no training vote has.

    A single-label class stays, since the items that have it must count as errors.
    """
    questions, votes, columns = [], [], []
    for (question, span), own in zip(spans(answers.questions), answers.votes, strict=True):
        given = own.chosen[train[own.item]].astype(bool)
        seen = given.any(axis=0)
        if not (len(given) if question.kind == RATING else seen.any()):
            raise InputError(
                f"{folder}: no annotator chose any label for a training item in {question.name!r}"
            )
        columns.append(seen if question.kind == MULTI_LABEL else np.ones_like(seen))
        if not columns[-1].all():
            names = np.array(column_names(answers.questions)[span], object)
            log.warning("Left out, as no training item has them: %s.", some_of(names[~seen]))
            question = question.with_classes(seen)
        questions.append(question)
        votes.append(own._replace(chosen=own.chosen[:, columns[-1]]))
    gold = answers.gold[:, np.concatenate(columns)]
    return answers._replace(questions=tuple(questions), votes=tuple(votes), gold=gold)
