"""Makes a corpus's tables from .eaf files or TextGrids with tiers of utterances and annotators."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, combinations
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from madjax.corpus.elan.reading import Document, Mark, relative_path
from madjax.corpus.elan.textgrid import is_textgrid
from madjax.corpus.splits import SPLITS, split_by_rank
from madjax.data_tools.conversations import links, participants
from madjax.data_tools.conversations.annotators import Speaker
from madjax.data_tools.conversations.documents import File, read_files
from madjax.data_tools.conversations.participants import Participant
from madjax.data_tools.conversations.patterns import word_around
from madjax.data_tools.conversations.pauses import without_pauses
from madjax.data_tools.conversations.rules import Rules
from madjax.data_tools.conversations.votes import collect_votes
from madjax.data_tools.corpora import Imported
from madjax.data_tools.folders import files_in
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)


def read_elan(source: Path, corpus: Path, rules: Rules) -> Imported:
    if not rules.separator:
        raise InputError("--separator is empty")
    conversations = {
        name: without_pauses(files, rules.blank)
        for name, files in read_files(source, rules).items()
    }
    listed = participants.read_participants(rules.recordings) if rules.recordings else {}
    for name in conversations.keys() - listed.keys() if listed else ():
        raise InputError(f"{rules.recordings}: has no row for conversation {name!r}")
    conversations = conversations if listed else _with_speakers_named(conversations)
    for file in () if listed or rules.merge_tiers else chain(*conversations.values()):
        _check_speakers_apart(file)
    speakers = {name: _speakers(files, listed.get(name)) for name, files in conversations.items()}
    nearby = links.Nearby(files_in(source) if source.is_dir() else files_in(source.parent, "*"))
    rows = []
    for name, files in tqdm(conversations.items(), "reading", leave=False, disable=None):
        people = _people(name, files, speakers[name], listed.get(name, []), nearby)
        _check_one_clock(files)
        turns = {speaker: own.turns for speaker, own in speakers[name].items()}
        path = next(file.document.path for file in files if file.spoken)
        origin = {"textgrid" if is_textgrid(path) else "eaf": relative_path(path, corpus)}
        rows += [row | origin for row in participants.utterance_rows(corpus, name, people, turns)]
    utterances = participants.utterance_table(rows, source)
    _check_distinct(utterances)
    log.info("Speakers: %s.", some_of(utterances["speaker"].unique(), 12))
    if not rules.annotators:
        log.info("No --annotators was given, so the corpus has no labels.")
        return Imported(utterances, None)
    tiers = {name: [t for f in files for t in f.labelled] for name, files in conversations.items()}
    imported = collect_votes(utterances, speakers, tiers, rules, source)
    assert imported.annotations is not None
    labelled = utterances["conversation"][utterances["item"].isin(imported.annotations["item"])]
    if "split" not in utterances and labelled.nunique() < len(SPLITS):
        log.warning(
            "With under three conversations, each is split by time into train, val and test."
        )
        starts = utterances["start"].astype(float)
        utterances["split"] = split_by_rank(starts, utterances["conversation"])
    return imported


def _with_speakers_named(conversations: dict[str, list[File]]) -> dict[str, list[File]]:
    """Where all files have one and the same tier, which names nobody, each is its own speaker's."""
    files = [file for own in conversations.values() for file in own]
    spoken = [(tier, field) for file in files if not file.speaker for tier, field in file.spoken]
    if len(conversations) == 1 or all(tier.participant for tier, _ in spoken):
        return conversations
    if (
        len({(tier.name, tier.participant, field) for tier, field in spoken}) == 1
        and not spoken[0][1]
    ):
        log.info("No tier names its speaker, so each is named after their file.")
        return {
            name: [file._replace(speaker=name) for file in own]
            for name, own in conversations.items()
        }
    unnamed = (
        {field or tier.name for file in own for tier, field in file.spoken if not tier.participant}
        for own in conversations.values()
    )
    uses = Counter(name for names in unnamed for name in names)
    if recurring := sorted(name for name in uses if uses[name] > 1):
        log.warning(
            "Each of %s counts as one person in all conversations. If these are roles, name the "
            "people in ELAN's participant field or in --recordings.",
            some_of(recurring),
        )
    return conversations


def _check_speakers_apart(file: File) -> None:
    """As when a copied tier keeps its participant, or F1 and M1 are both called 1."""
    for pair in combinations(file.spoken, 2):
        speakers = {tier.participant or field or tier.name for tier, field in pair}
        # A speaker's overlapping utterances go on in a tier NAME-2.
        words = {re.sub(r"-\d+$", "", field and word_around(field, t.name)) for t, field in pair}
        first, second = (tier.name for tier, _ in pair)
        if len(speakers) == 1 and (len(words - {""}) > 1 or first == second):
            raise InputError(
                f"{file.document.path}: tiers {first!r} and {second!r} would both be the speech of "
                f"{speakers.pop()!r}. If they are two people's, mend the tiers' names or "
                "participants, or {speaker} in --utterances; if one's, give --merge-tiers"
            )


def _people(
    conversation: str,
    files: Sequence[File],
    speakers: Mapping[str, Speaker],
    listed: Sequence[Participant],
    nearby: links.Nearby,
) -> list[Participant]:
    """With their recordings: those of the table if it has any, else those of the files."""
    names = {speaker: own.names for speaker, own in speakers.items()}
    documents: dict[str, Document] = {}
    for file in (file for file in files if file.spoken):
        document = file.document
        if is_textgrid(document.path):
            every = [name for own in names.values() for name in own]
            document = document._replace(links=nearby.links(document.path, conversation, every))
        documents.setdefault(next((s for s in names if file.speaker in names[s]), ""), document)
    if any(person.audio or person.video for person in listed):
        return links.with_origins(listed, [link for d in documents.values() for link in d.links])
    if len({frozenset(own.links) for own in documents.values()}) == 1:
        document, *_ = documents.values()
        shared = conversation.rpartition("/")[2] if files[0].speaker else document.path.stem
        people = links.linked_participants(document, names, shared)
    else:  # Each speaker's file links their own recordings.
        people = [
            links.linked_participants(own, {speaker: names[speaker]}, "")[0]
            for speaker, own in documents.items()
        ]
    details = {person.speaker: person.details for person in listed}
    return [person._replace(details=details.get(person.speaker, {})) for person in people]


def _speakers(files: Sequence[File], listed: Sequence[Participant] | None) -> dict[str, Speaker]:
    """A speaker's utterances are those of the first file that has any."""
    speakers: dict[str, Speaker] = {}
    for file in files:
        marks: dict[str, list[Mark]] = defaultdict(list)
        within = {tier.participant or field or tier.name for tier, field in file.spoken}
        if file.speaker and len(within) > 1:
            raise InputError(
                f"{file.document.path}: is named as {file.speaker!r}'s, and has utterances of "
                f"{some_of(sorted(within))}; choose that speaker's tier with --utterances"
            )
        for tier, field in file.spoken:
            names = [name for name in (file.speaker, tier.participant, field, tier.name) if name]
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
            start=heard["start"].astype(float) + offset,
            end=heard["end"].astype(float) + offset,
            file=heard.reindex(columns=["eaf", "textgrid"], fill_value="").sum(axis="columns"),
        )
        extents = heard.groupby([column, "file"]).agg({"start": "min", "end": "max"})
        for recording, own in extents.sort_values("start").groupby(level=0):
            for n in np.flatnonzero(
                own["start"].to_numpy()[1:] < own["end"].to_numpy()[:-1]
            ).tolist():
                raise InputError(
                    f"{own.index[n][1]} and {own.index[n + 1][1]} both annotate {recording}; if "
                    "they are annotators' copies, say so: --files='{conversation}_{annotator}.*', "
                    "or with {speaker} if each is a speaker's"
                )
