"""Reads a folder's .eaf files and TextGrids, and sorts their tiers by the patterns."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from madjax.corpus.elan.reading import Document, Tier, read_document
from madjax.corpus.elan.textgrid import is_textgrid, read_textgrid
from madjax.corpus.elan.tiers import MODEL
from madjax.data_tools.conversations.patterns import Patterns
from madjax.data_tools.conversations.rules import Rules
from madjax.data_tools.folders import files_in
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)


class LabelTier(NamedTuple):
    path: Path
    tier: Tier
    fields: dict[str, str]  # from the patterns
    question: str = ""

    def __str__(self) -> str:
        return f"{self.path}, tier {self.tier.name!r}"


class File(NamedTuple):
    document: Document
    speaker: str  # the {speaker} of its path
    spoken: list[tuple[Tier, str]]  # utterance tiers, each with its {speaker}
    labelled: list[LabelTier]


def read_files(source: Path, rules: Rules) -> dict[str, list[File]]:
    """By conversation, in the order of their paths."""
    named = Patterns("--files", [rules.files], ["conversation", "annotator", "speaker", "question"])
    chooser = _TierChooser(rules)
    folder, paths = (source, files_in(source)) if source.is_dir() else (source.parent, [source])
    fields = {
        path: named.match(path.relative_to(folder).as_posix())
        for path in paths
        if is_textgrid(path) or path.suffix.casefold() == ".eaf"
    }
    eafs = {
        path.with_suffix("")
        for path in fields
        if fields[path] is not None and not is_textgrid(path)
    }
    conversations: dict[str, list[File]] = defaultdict(list)
    unread = []
    for path, own in fields.items():
        name = path.relative_to(folder).as_posix()
        # Beside .eaf files, a TextGrid may be an export of one, or an aligner's.
        if own is None or (is_textgrid(path) and path.with_suffix("") in eafs):
            unread.append(name)
            continue
        file = chooser.sort(read_textgrid(path) if is_textgrid(path) else read_document(path), own)
        if eafs and is_textgrid(path) and not (file.spoken or file.labelled):
            unread.append(name)
        else:
            conversations[_conversation(name, own)].append(file)
    if not conversations:
        raise InputError(f"{source}: has no .eaf file or TextGrid that fits {named}")
    chooser.check(source, list(conversations.values()))
    for what, passed in (("Files", unread), ("Tiers", chooser.unread)):
        if passed:
            log.info("%s that were not read: %s.", what, some_of(passed, 12))
    return conversations


def _conversation(name: str, fields: Mapping[str, str]) -> str:
    if "conversation" in fields or "speaker" not in fields:
        return fields.get("conversation", PurePosixPath(name).stem)
    if fields.keys() & {"annotator", "question"}:
        return fields["speaker"]
    return name.rpartition(".")[0]


class _TierChooser:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._spoken = Patterns("--utterances", rules.utterances, ["speaker"])
        fields = ["annotator", "speaker", "label", "question"]
        self._labelled = Patterns("--annotators", rules.annotators, fields)
        self._excluded = {text: Patterns("--exclude", [text], []) for text in rules.exclude}
        self._idle = set(rules.exclude)
        self.unread: dict[str, None] = {}

    def sort(self, document: Document, fields: dict[str, str]) -> File:
        file = File(document, fields.get("speaker", ""), [], [])
        for tier in document.tiers:
            # A tier under one of utterances holds their words, translations or comments.
            under = any(self._spoken.match(ancestor) is not None for ancestor in tier.ancestors)
            spoken = None if under else self._spoken.match(tier.name)
            labelled = None if tier.annotator == MODEL else self._labelled.match(tier.name)
            if spoken is not None and not self._excludes(tier.name):
                file.spoken.append((tier, spoken.get("speaker", "")))
            elif labelled is not None and not self._excludes(
                tier.name, (fields | labelled).get("annotator", tier.annotator)
            ):
                file.labelled.append(LabelTier(document.path, tier, fields | labelled))
            else:
                self.unread[tier.name] = None
                continue
            if tier.unplaced:
                note = "%s: left out of tier %r, as they have no time: %d annotations."
                log.warning(note, document.path, tier.name, tier.unplaced)
        for tier in (tier for tier, _ in file.spoken if tier.points):
            raise InputError(
                f"{document.path}: tier {tier.name!r} holds points, and utterances need intervals; "
                f"leave it out with --exclude={tier.name!r}"
            )
        return file

    def _excludes(self, *names: str) -> bool:
        fitting = {
            text
            for text, pattern in self._excluded.items()
            if any(pattern.match(name) is not None for name in names if name)
        }
        self._idle -= fitting
        return bool(fitting)

    def check(self, source: Path, conversations: Sequence[Sequence[File]]) -> None:
        for files in conversations:
            if not any(file.spoken for file in files):
                path, tiers, *_ = files[0].document
                names = some_of((tier.name for tier in tiers), 20)
                raise InputError(f"{path}: no tier fits {self._spoken}; it has {names or 'none'}")
        if self._rules.annotators and not any(f.labelled for own in conversations for f in own):
            others = some_of(self.unread, 20) or "none"
            raise InputError(f"{source}: no tier fits {self._labelled}; the others are {others}")
        for text in sorted(self._idle):
            raise InputError(f"{source}: --exclude={text!r} fits no chosen tier, and no annotator")
