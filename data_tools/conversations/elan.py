"""Makes a corpus's two tables from .eaf files with tiers of utterances and of annotators."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from madjax.corpus.elan.reading import Document, Mark, Tier, read_document, relative_path
from madjax.corpus.elan.writing import MODEL
from madjax.corpus.splits import SPLITS, split_by_rank
from madjax.data_tools.conversations import links, participants
from madjax.data_tools.conversations.participants import Participant
from madjax.data_tools.conversations.patterns import Patterns
from madjax.data_tools.conversations.votes import LabelTier, Speaker, collect_votes
from madjax.data_tools.corpora import Imported
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)


class Rules(NamedTuple):
    """The command's flags."""

    files: str
    utterances: Sequence[str]
    annotators: Sequence[str]
    separator: str
    unmarked: str  # "none" or "unseen"
    recordings: Path | None


class File(NamedTuple):
    document: Document
    spoken: list[tuple[Tier, str]]  # utterance tiers, each with its {speaker}
    labelled: list[LabelTier]


def read_elan(source: Path, corpus: Path, rules: Rules) -> Imported:
    if not rules.separator:
        raise InputError("--separator is empty")
    conversations = _read_files(source, rules)
    listed = participants.read_participants(rules.recordings) if rules.recordings else None
    rows, speakers = [], {}
    for name, files in tqdm(conversations.items(), "reading", leave=False, disable=None):
        if listed is not None and name not in listed:
            raise InputError(f"{rules.recordings}: has no row for conversation {name!r}")
        document = next(file.document for file in files if file.spoken)
        speakers[name] = _speakers(files, listed[name] if listed else None)
        if listed:
            people = links.with_origins(listed[name], document.links)
        else:
            people = links.linked_participants(
                document, {n: s.names for n, s in speakers[name].items()}
            )
        _check_one_clock(files)
        turns = {speaker: own.turns for speaker, own in speakers[name].items()}
        eaf = {"eaf": relative_path(document.path, corpus)}
        rows += [row | eaf for row in participants.utterance_rows(corpus, name, people, turns)]
    utterances = participants.utterance_table(rows, source)
    _check_distinct(utterances)
    log.info("Speakers: %s.", some_of(utterances["speaker"].unique(), 12))
    tiers = [t for files in conversations.values() for file in files for t, _ in file.spoken]
    if len(conversations) > 1 and not listed and not all(tier.participant for tier in tiers):
        log.warning(
            "Tiers without a participant name their speaker, who counts as one person in all "
            "conversations. If that is wrong, fill in ELAN's participant field or use --recordings."
        )
    if not rules.annotators:
        log.info("No --annotators was given, so the corpus has no labels.")
        return Imported(utterances, None)
    labels = {
        name: [t for file in files for t in file.labelled] for name, files in conversations.items()
    }
    annotations = collect_votes(
        utterances, speakers, labels, rules.separator, rules.unmarked, source
    )
    labelled = utterances["conversation"][utterances["item"].isin(annotations["item"])]
    if "split" not in utterances and labelled.nunique() < len(SPLITS):
        log.warning(
            "With under three conversations, each is split by time into train, val and test."
        )
        starts = utterances["start"].astype(float)
        utterances["split"] = split_by_rank(starts, utterances["conversation"])
    return Imported(utterances, annotations)


def _read_files(source: Path, rules: Rules) -> dict[str, list[File]]:
    """By conversation, in the order of their paths."""
    named = Patterns("--files", [rules.files], ["conversation", "annotator"])
    spoken = Patterns("--utterances", rules.utterances, ["speaker"])
    labelled = Patterns("--annotators", rules.annotators, ["annotator", "speaker", "label"])
    folder, paths = source.parent, [source]
    if source.is_dir():
        # macOS leaves a hidden twin of each file on a shared drive.
        folder, paths = source, sorted(source.rglob("[!.]*.[eE][aA][fF]"))
    conversations: dict[str, list[File]] = defaultdict(list)
    unread, unused = [], {}
    for path in paths:
        name = path.relative_to(folder).as_posix()
        if (fields := named.match(name)) is None:
            unread.append(name)
            continue
        file = File(read_document(path), [], [])
        for tier in file.document.tiers:
            # A tier under one of utterances holds their words, translations or comments.
            under = any(spoken.match(ancestor) is not None for ancestor in tier.ancestors)
            if (own := spoken.match(tier.name)) is not None and not under:
                file.spoken.append((tier, own.get("speaker", "")))
            elif (own := labelled.match(tier.name)) is not None and tier.annotator != MODEL:
                file.labelled.append(LabelTier(path, tier, fields | own))
            else:
                unused[tier.name] = path
                continue
            if tier.unplaced:
                note = "%s: left out of tier %r, as they have no time: %d annotations."
                log.warning(note, path, tier.name, tier.unplaced)
        conversations[fields.get("conversation", path.stem)].append(file)
    if not conversations:
        raise InputError(f"{source}: has no .eaf file that fits {named}")
    for files in conversations.values():
        if not any(file.spoken for file in files):
            path, tiers, *_ = files[0].document
            names = some_of((tier.name for tier in tiers), 20)
            raise InputError(f"{path}: no tier fits {spoken}; it has {names or 'none'}")
    if rules.annotators and not any(f.labelled for files in conversations.values() for f in files):
        raise InputError(f"{source}: no tier fits {labelled}; the others are {some_of(unused, 20)}")
    for what, passed in (("Files", unread), ("Tiers", list(unused))):
        if passed:
            log.info("%s that were not read: %s.", what, some_of(passed, 12))
    return conversations


def _speakers(files: Sequence[File], listed: Sequence[Participant] | None) -> dict[str, Speaker]:
    """A speaker's utterances are those of the first file that has any."""
    speakers: dict[str, Speaker] = {}
    for file in files:
        marks: dict[str, list[Mark]] = defaultdict(list)
        for tier, field in file.spoken:
            names = [name for name in (tier.participant, field, tier.name) if name]
            speaker = names[0] if listed is None else _listed_as(names, listed, file.document.path)
            marks[speaker] += tier.marks
            speakers.setdefault(speaker, Speaker(set(), [])).names.update(names)
        for speaker, found in marks.items():
            # The parts of a symbolic subdivision share their parent's time.
            texts = defaultdict(list)
            for mark in found:
                texts[mark.start, mark.end].append(mark.value)
            turns = [Mark(*span, " ".join(words).strip()) for span, words in sorted(texts.items())]
            if not speakers[speaker].turns:
                speakers[speaker].turns.extend(turns)
            elif turns and sorted(texts) != [turn[:2] for turn in speakers[speaker].turns]:
                note = "%s: cuts the utterances of %r otherwise than an earlier file, which holds."
                log.warning(note, file.document.path, speaker)
    return speakers


def _listed_as(names: Sequence[str], listed: Sequence[Participant], path: Path) -> str:
    for person in listed:
        if (person.tier or person.speaker) in names:
            return person.speaker
    raise InputError(
        f"{path}: tier {names[-1]!r} is of none of {some_of(person.speaker for person in listed)}; "
        "name it in the column 'tier' of --recordings"
    )


def _check_one_clock(files: Sequence[File]) -> None:
    origins: dict[str, list[float]] = {}
    for path, linked in ((file.document.path, file.document.links) for file in files):
        for name in {link.name for link in linked}:
            offsets = sorted(link.offset for link in linked if link.name == name)
            if origins.setdefault(name, offsets) != offsets:
                raise InputError(
                    f"{path}: gives {name!r} another time origin than an earlier file of its "
                    "conversation does; synchronise them alike"
                )


def _check_distinct(utterances: pd.DataFrame) -> None:
    """Copies of one conversation would put the same speech in training and in test."""
    for column in {"audio", "video"} & set(utterances.columns):
        heard = utterances[utterances[column] != ""]
        offset = pd.to_numeric(heard.get(f"{column}_offset", pd.Series(0, heard.index))).fillna(0)
        heard = heard.assign(
            start=heard["start"].astype(float) + offset, end=heard["end"].astype(float) + offset
        )
        extents = heard.groupby([column, "eaf"]).agg({"start": "min", "end": "max"})
        for recording, own in extents.sort_values("start").groupby(level=0):
            for n in np.flatnonzero(
                own["start"].to_numpy()[1:] < own["end"].to_numpy()[:-1]
            ).tolist():
                raise InputError(
                    f"{own.index[n][1]} and {own.index[n + 1][1]} both annotate {recording}; if "
                    "they are annotators' copies, say so: --files='{conversation}_{annotator}.eaf'"
                )
