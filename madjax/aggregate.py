"""Turns a table of votes into labels, shares and a report on each annotator."""

import argparse
import csv
import logging
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

lazy import pandas as pd

from madjax import cli
from madjax.errors import InputError
lazy from madjax.aggregation import aggregate_questions, check_method
lazy from madjax.aggregation.inputs import VoteInput, in_corpus, read_vote_input
lazy from madjax.answers.layouts import Layout
lazy from madjax.corpus.utterances import UTTERANCES
lazy from madjax.files import protect_results, write_results, write_whole
lazy from madjax.reports.annotators import render_report
lazy from madjax.runs.with_features import aggregate_with_features
lazy from madjax.tables import find_table, write_table

log = logging.getLogger("madjax.aggregate")

_TABLES = ("probabilities", "shares", "labels", "ratings", "annotators", "agreement", "review")
_REPORT = "report.html"


def main() -> None:
    flags = _parser().parse_args()

    layout = {name: value for name, value in vars(flags).items() if name in Layout._fields}
    source = VoteInput(flags.file, layout, flags.gold, flags.speakers, flags.speaker)
    protect_results(flags.out, "aggregate", ["annotators.csv", _REPORT])  # before the long work

    check_method(flags.method, flags.min_votes)
    corpus = _corpus_with_features(flags.file, flags.method) if flags.features else None
    questions, gold, speakers = read_vote_input(source)
    if corpus:
        result = aggregate_with_features(corpus, questions, gold)
        speakers = None if speakers is None else speakers.reindex(result.parts[0].table.items)
    else:
        result = aggregate_questions(questions, flags.method, gold=gold, min_votes=flags.min_votes)
    log.info("%s", result)

    # All are computed before the first is written, so that a failure leaves the old results whole.
    tables = {name: table for name in _TABLES if (table := getattr(result, name)) is not None}
    _protect_inputs(flags.out, tables, [*flags.file, flags.gold, flags.speakers])
    _write(flags.out, tables, render_report(result, flags.file[0].resolve().name, speakers))
    log.info("Wrote %s, beside the tables.", flags.out / _REPORT)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(cli.program("aggregate"), description=__doc__)
    add = parser.add_argument
    add("file", type=Path, nargs="+", help="tables or exports, a folder of them, or a corpus")
    add("--out", type=Path, required=True, metavar="DIR", help="where the results go")
    add(
        "--method",
        default="auto",
        help="auto (default), vote, any, ds, ids, dds, adds_item, adds_shared, one_coin, bwa, "
        "ebcc; for ratings auto, mean or median",
    )
    add("--min-votes", type=int, metavar="N", help="with vote: give each label that has N votes")
    add("--gold", type=Path, metavar="FILE", help="known labels, in item and labels columns")
    add("--features", action="store_true", help="also use the features of the corpus's items")

    # A layout flag that is not given leaves a corpus's layout.toml in force.
    add = parser.add_argument_group(
        "the layout of the file",
        "COLUMNS are names, names with * in them, or FIRST..LAST, joined by commas.",
        argument_default=argparse.SUPPRESS,
    ).add_argument
    add("--item", metavar="COLUMN", help="default: item")
    add("--annotator", metavar="COLUMN", help="default: annotator; {file} is the file's name")
    add("--labels", metavar="COLUMNS", help="a column for each question; default: labels")
    add("--question", metavar="COLUMN", help="a column that names each row's question")
    add(
        "--kind",
        action="append",
        metavar="[QUESTION=]KIND",
        help="single-label, multi-label or rating; default: as the votes show; repeatable",
    )
    names: dict[str, Any] = {
        "type": _names,
        "action": "extend",
    }
    add("--exclude", **names, metavar="ANNOTATORS", help="leave out their votes")
    columns: dict[str, Any] = {"action": "append", "metavar": "COLUMNS"}
    add("--annotator-columns", **columns, help="a row per item, and a column per annotator")
    add(
        "--wide",
        dest="annotator_columns",
        action="append_const",
        const="*",
        help="every column but the item's is an annotator's",
    )
    add("--item-columns", **columns, help="a row per annotator, and a column per item, as in forms")
    add("--class-columns", **columns, help="a column of 1 and 0 per class")
    add(
        "--rule",
        dest="rules",
        action="append",
        metavar="RULE",
        help="a class from ratings, such as 'fluency<=4' or 'poor=fluency<=4'; repeatable",
    )
    add("--separator", help="what joins the labels in a cell (default: |)")
    add(
        "--classes",
        **names,
        metavar="A,B,C",
        help="all classes, or a scale's words, in order; any other label is an error",
    )
    add("--skip", action="append", metavar="TEXT", help="an answer that is no vote; repeatable")
    add(
        "--none",
        action="append",
        metavar="TEXT",
        help="an answer that is a vote for no label, such as '' in a wide table; repeatable",
    )
    add("--sheet", action="append", metavar="NAME", help="default: those with the columns")
    add("--encoding", help="of text that is not Unicode, such as cp932; default: detected")
    add("--ids", choices=("exact", "loose"), help="whether Ann and ann are two ids or one")
    add(
        "--repeats",
        choices=("distinct", "keep", "merge"),
        help="for rows that share an item and an annotator: count each different answer once "
        "(default), keep every row as a vote, or merge their labels into one vote",
    )

    add = parser.add_argument_group("who gives which label to whom").add_argument
    add(
        "--speakers",
        type=Path,
        metavar="FILE",
        help="a table of items and speakers; default: the file's own speaker column, or the "
        "utterances beside a corpus's annotations",
    )
    add("--speaker", default="speaker", metavar="COLUMN")
    return parser


def _corpus_with_features(files: list[Path], method: str) -> Path:
    if method != "auto":
        raise InputError(f"--features works with the method auto, not with {method!r}")
    corpus = in_corpus(files)[1]
    if not corpus or not find_table(corpus / UTTERANCES).is_file():
        raise InputError(f"{files[0]}: --features needs one corpus, a folder with {UTTERANCES}")
    return corpus


def _names(text: str) -> list[str]:
    """Double quotes keep a comma within a name."""
    return [
        name.strip() for name in next(csv.reader([text], skipinitialspace=True)) if name.strip()
    ]


def _protect_inputs(out: Path, tables: Iterable[str], inputs: list[Path | None]) -> None:
    outputs = [out / f"{name}.csv" for name in tables]
    for path in filter(None, inputs):
        if path.exists() and any(output.exists() and path.samefile(output) for output in outputs):
            raise InputError(f"{path}: the results would overwrite it; choose another --out")


def _write(out: Path, tables: dict[str, pd.DataFrame | pd.Series], report: str) -> None:
    files = {
        f"{name}.csv": partial(write_table, table=table.reset_index(allow_duplicates=True))
        for name, table in tables.items()
    }
    write_results(out, "aggregate", files | {_REPORT: partial(write_whole, content=report)})


if __name__ == "__main__":
    cli.run(main)
