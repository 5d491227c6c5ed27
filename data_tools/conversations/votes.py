"""Turns annotators' tiers into votes: a corpus's annotations, and the layout that reads them."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from madjax.answers.cells import SEPARATOR
from madjax.answers.kinds import Stated, stated_of
from madjax.answers.spellings import label_key
from madjax.corpus.elan.reading import Mark
from madjax.data_tools.conversations import annotators, values
from madjax.data_tools.conversations.annotators import Sitting, Speaker
from madjax.data_tools.conversations.documents import LabelTier
from madjax.data_tools.conversations.marks import Spoken, fit, joined
from madjax.data_tools.conversations.progress import Progress
from madjax.data_tools.conversations.rules import Rules
from madjax.data_tools.corpora import Imported
from madjax.errors import InputError, some_of
from madjax.questions import RATING

log = logging.getLogger(__name__)

_FEWEST_STRAYS = 3


def collect_votes(
    utterances: pd.DataFrame,
    speakers: Mapping[str, Mapping[str, Speaker]],
    tiers: Mapping[str, Sequence[LabelTier]],
    rules: Rules,
    source: Path,
) -> Imported:
    """`speakers` and `tiers` are by conversation."""
    tiers = _with_questions(tiers, rules.kind)
    sittings = annotators.find_sittings(tiers, speakers)
    names = sorted({sitting.question for sitting in sittings})
    questions = {q.name: q for q in stated_of(names, rules.kind, rules.classes or None)}
    ballot = _Ballot(utterances, questions, [t for own in tiers.values() for t in own], rules)
    if not rules.merge_tiers:
        rated = [name for name in names if questions[name].kind == RATING]
        annotators.check_one_person_each(sittings, rated, rules.separator)
    for sitting, own in sittings.items():
        ballot.add(sitting, own)
    table = ballot.table(source)

    layout: dict[str, str | Sequence[str]] = {}
    if len(names) > 1:
        layout["question"] = "question"
    else:
        table = table.drop(columns="question")
        if names != ["labels"]:
            table, layout["labels"] = table.rename(columns={"labels": names[0]}), names[0]
    if rules.kind:
        layout["kind"] = rules.kind[0] if len(rules.kind) == 1 else rules.kind
    if rules.classes:
        layout["classes"] = rules.classes
    return Imported(utterances, table, layout=layout)


def _with_questions(
    tiers: Mapping[str, Sequence[LabelTier]], kinds: Sequence[str]
) -> dict[str, list[LabelTier]]:
    """Where all are ratings, a {label} names a scale."""
    rated = stated_of(["labels"], [k for k in kinds if "=" not in k], None)[0].kind == RATING
    spellings: dict[str, str] = {}

    def asked(found: LabelTier) -> LabelTier:
        fields = dict(found.fields)
        if rated and "label" in fields:
            fields["question"] = "_".join(
                filter(None, [fields.get("question"), fields.pop("label")])
            )
        name = fields.get("question", RATING if rated else "labels")
        if label_key(name) in ("item", "annotator"):
            raise InputError(f"{found}: a question cannot be called {name!r}")
        return found._replace(fields=fields, question=spellings.setdefault(label_key(name), name))

    return {conversation: list(map(asked, own)) for conversation, own in tiers.items()}


class _Ballot:
    """Gathers each annotator's answers, one sitting at a time."""

    def __init__(
        self,
        utterances: pd.DataFrame,
        questions: Mapping[str, Stated],
        tiers: Sequence[LabelTier],
        rules: Rules,
    ) -> None:
        self._questions, self._rules, self._progress = questions, rules, Progress(rules.reached)
        self._skips = set(map(label_key, rules.skip))
        times = utterances[["start", "end"]].astype(float).set_index(utterances["item"])
        self._spans = dict(zip(times.index, times.itertuples(False, None), strict=True))
        self._spoken = {
            key: Spoken(rows["item"].to_numpy(), *rows[["start", "end"]].to_numpy(float).T)
            for key, rows in utterances.groupby(["conversation", "speaker"])
        }
        answered = [self._without_skips(found) for found in tiers]
        self._ticks = values.find_ticks(answered)
        self._classes = {}
        for name, stated in questions.items():
            own = [found for found in answered if found.question == name]
            if stated.kind == RATING:
                values.check_ratings(own, stated)
            else:
                self._classes[name] = values.find_classes(own, stated, self._ticks, rules.separator)
        self._votes: dict[tuple[str, str, str], list[str]] = {}  # by item, annotator and question
        self._notes: dict[str, list[str]] = defaultdict(list)

    def add(self, sitting: Sitting, tiers: Sequence[LabelTier]) -> None:
        candidates = [self._spoken[sitting.conversation, speaker] for speaker in sitting.about]
        marks: dict[str, list[tuple[LabelTier, Mark, list[str]]]] = defaultdict(list)
        for found in tiers:
            for item, mark, labels in self._joined(found, candidates):
                marks[item].append((found, mark, labels))
        rated, answers = self._questions[sitting.question].kind == RATING, {}
        order = sorted((self._spans[item], item) for own in candidates for item in own.items)
        seen = np.zeros(len(order), bool)
        if not rated and self._rules.unmarked == "none":
            starts = np.array([start for (start, _), _ in order])
            marked = np.array([item in marks for _, item in order], bool)
            seen = self._progress.seen(sitting.conversation, sitting.annotator, starts, marked)
        for (span, item), looked in zip(order, seen, strict=True):
            own = [entry for entry in marks.get(item, ()) if not self._is_skip(entry[1])]
            if rated and (rating := _rating([entry[:2] for entry in own if entry[1].value], span)):
                answers[item] = [rating]
            elif not rated and (own or (looked and item not in marks)):
                answers[item] = [label for *_, labels in own for label in labels]
        for item, labels in answers.items():
            self._votes.setdefault((item, sitting.annotator, sitting.question), []).extend(labels)
        if not answers:
            self._notes["No votes, as their tiers are empty (see --reached):"].append(str(sitting))

    def _joined(
        self, found: LabelTier, candidates: Sequence[Spoken]
    ) -> list[tuple[str, Mark, list[str]]]:
        given = values.labels_of(self._without_skips(found), self._ticks, self._rules.separator)
        pairs, strays = [], []
        for mark, labels in zip(found.tier.marks, given, strict=True):
            items = joined(mark, candidates)
            pairs += [(item, mark, labels) for item in items]
            if labels and not items:
                strays.append(f"{found.path.name}, {found.tier.name}, {mark.start:g} s")
        total = sum(map(bool, given))
        if len(strays) >= max(total / 2, _FEWEST_STRAYS) and not self._rules.drop_strays:
            raise InputError(
                f"{found}: {len(strays)} of its {total} labels fit no utterance; check its times "
                "and whom it is about, or give --drop-strays to leave those labels out"
            )
        self._notes["Left out, as they fit no utterance: the labels at"] += strays
        return pairs

    def _is_skip(self, mark: Mark) -> bool:
        return bool(self._skips) and label_key(mark.value) in self._skips

    def _without_skips(self, found: LabelTier) -> LabelTier:
        marks = [
            mark._replace(value="") if self._is_skip(mark) else mark for mark in found.tier.marks
        ]
        return found._replace(tier=found.tier._replace(marks=marks))

    def table(self, source: Path) -> pd.DataFrame:
        self._progress.check(source)
        for note, places in self._notes.items():
            if places:
                log.warning("%s %s.", note, some_of(places, 12))
        rows = sorted((*key, SEPARATOR.join(dict.fromkeys(v))) for key, v in self._votes.items())
        table = pd.DataFrame(rows, columns=["item", "annotator", "question", "labels"])
        labelled = table["labels"] != ""
        for name in sorted(self._questions.keys() - set(table["question"][labelled])):
            of = f" of {name!r}" if len(self._questions) > 1 else ""
            raise InputError(f"{source}: no label on the annotators' tiers{of} fits an utterance")
        counts = (
            f"{who}: {own.sum()} of {len(own)}" for who, own in labelled.groupby(table["annotator"])
        )
        log.info("Annotators, and how many of their votes have a label: %s.", some_of(counts, 20))
        for name, classes in self._classes.items():
            of = f" of {name!r}" if len(self._questions) > 1 else ""
            log.info("Classes%s: %s.", of, some_of(classes, 20))
            if values.are_numbers(classes) and not self._questions[name].kind:
                log.info("Every label is a number. If they are on a scale, give --kind=%s.", RATING)
        if rated := sorted(self._questions.keys() - self._classes.keys()):
            log.info("Ratings: %s.", some_of(rated, 20))
        return table


def _rating(marks: Sequence[tuple[LabelTier, Mark]], span: tuple[float, float]) -> str:
    """An utterance's one rating. Where marks differ, that of the one made for this utterance."""
    if len(marks) < 2 or len({label_key(mark.value) for _, mark in marks}) < 2:
        return marks[0][1].value if marks else ""
    fitting = {label_key(mark.value): mark.value for _, mark in marks if fit(mark, *span) > 0.5}
    if len(fitting) != 1:
        raise InputError(
            f"{marks[0][0]}: the utterance at {span[0]:g} s has several ratings "
            f"({some_of(mark.value for _, mark in marks)}); leave it one"
        )
    return fitting.popitem()[1]
