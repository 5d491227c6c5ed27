"""Makes a corpus folder from recordings, from ELAN's or Praat's files, or from a public corpus."""

import argparse
import importlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from madjax import cli
from madjax.data_tools.extract import needing_media, training_line
from madjax.data_tools.streams import possible_streams
from madjax.errors import InputError, counted
from madjax.questions import RATING
lazy from madjax.answers.layouts import LAYOUT_FILE
lazy from madjax.corpus.elan import tier_files
lazy from madjax.corpus.writing import check_new, write_corpus
lazy from madjax.data_tools.conversations.elan import read_elan
lazy from madjax.data_tools.conversations.recordings import cut_recordings
lazy from madjax.data_tools.conversations.rules import Rules
lazy from madjax.data_tools.corpora import Imported
lazy from madjax.files import write_whole

_PUBLIC = ("duan", "hazumi", "speechocean762")  # modules of `corpora`
_NAMES: dict[str, Any] = {
    "type": lambda text: [name.strip() for name in text.split(",") if name.strip()],
    "action": "extend",
    "default": [],
}


def main() -> None:
    flags = _parser().parse_args()
    if not flags.source.exists() or (flags.form in _PUBLIC and not flags.source.is_dir()):
        raise InputError(f"{flags.source}: no such {'folder' if flags.form in _PUBLIC else 'file'}")

    check_new(flags.corpus)
    with needing_media():
        utterances, annotations, arrays, layout = _load(flags)
    _write_layout(flags.corpus, layout)
    if flags.form == "recordings":
        formats = ["elan", *["textgrid"] * flags.textgrid]
        for path, content in tier_files(formats, flags.corpus, utterances, flags.corpus).items():
            write_whole(path, content)
    write_corpus(flags.corpus, utterances, annotations, arrays, f"{flags.form}'s own features")
    votes = "" if annotations is None else f" and {counted(len(annotations), 'vote')}"
    print(f"Wrote {counted(len(utterances), 'item')}{votes} to {flags.corpus}")
    if arrays:
        print(f"Next: {training_line(flags.corpus)}")
    elif possible_streams(utterances):
        print(f"Next: {cli.command_line('extract', flags.corpus)}")
    elif annotations is not None:
        out = f"--out={flags.corpus / 'aggregated'}"
        print(f"Next: {cli.command_line('aggregate', flags.corpus, out)}")


def _load(flags: argparse.Namespace) -> Imported:
    if flags.form == "recordings":
        return Imported(cut_recordings(flags.source, flags.corpus, flags.pause), None)
    if flags.form == "elan":
        flags.utterances = flags.utterances or ["utterance_{speaker}", "utterance*"]
        rules = Rules(*(getattr(flags, name) for name in Rules._fields))
        return read_elan(flags.source, flags.corpus, rules)
    load = importlib.import_module(f"madjax.data_tools.corpora.{flags.form}").load
    return load(flags.source, ratings=True) if vars(flags).get("kind") else load(flags.source)


def _write_layout(corpus: Path, layout: Mapping[str, str | Sequence[str]]) -> None:
    # JSON's strings and lists are TOML's too.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in layout.items())
    path, content = corpus / LAYOUT_FILE, "".join(lines).encode()
    if layout and path.exists() and path.read_bytes() != content:
        raise InputError(f"{path}: exists, and the corpus needs its own; name a new folder")
    if layout:
        write_whole(path, content)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=cli.program("convert"), description=__doc__)
    kinds = parser.add_subparsers(dest="form", required=True, metavar="KIND")

    def add_kind(name: str, summary: str, source: str, *aliases: str) -> argparse.ArgumentParser:
        kind = kinds.add_parser(name, help=summary, description=summary, aliases=aliases)
        kind.set_defaults(form=name)
        kind.add_argument("source", type=Path, help=source)
        kind.add_argument("corpus", type=Path, help="a new folder")
        return kind

    recordings = add_kind(
        "recordings",
        "whole conversations, cut into utterances by voice activity",
        "a table with a row per participant: conversation, speaker, and video or audio; optionally "
        "channel, side, audio_track, video_track, audio_offset and video_offset",
    )
    recordings.add_argument(
        "--pause", type=float, default=0.4, help="seconds of silence that end an utterance (0.4)"
    )
    recordings.add_argument(
        "--textgrid", action="store_true", help="also write TextGrids for annotators who use Praat"
    )
    elan = add_kind(
        "elan",
        "ELAN's files or Praat's TextGrids, with tiers of utterances and of annotators",
        "an .eaf file or a TextGrid, or a folder of them",
        "praat",
    )
    _add_tier_flags(elan)
    _add_answer_flags(elan)
    for name in _PUBLIC:
        public = add_kind(name, "a public corpus", "the folder as its authors publish it")
        if name != "duan":
            public.add_argument(
                "--kind", choices=[RATING], help="keep the raw ratings, and make no classes of them"
            )
    return parser


def _add_tier_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which files and tiers; each PATTERN may hold *").add_argument
    repeatable: dict[str, Any] = {"action": "append", "default": [], "metavar": "PATTERN"}
    add(
        "--utterances",
        **repeatable,
        help="the tiers of utterances, with {speaker}; repeatable (utterance*)",
    )
    add(
        "--annotators",
        **repeatable,
        help="the tiers of answers, with {annotator}, {speaker}, {question}, {label}; repeatable",
    )
    add(
        "--files",
        default="{conversation}.*",
        metavar="PATTERN",
        help="the files' paths in the folder, with {conversation}, {annotator}, {speaker} and "
        "{question} (%(default)s)",
    )
    add("--exclude", **_NAMES, metavar="PATTERNS", help="tiers or annotators to leave out")
    add(
        "--merge-tiers",
        action="store_true",
        help="tiers that get one name are one person's, even if they look like two",
    )
    add(
        "--blank",
        choices=("pause", "utterance"),
        help="what a blank interval on a tier of utterances is, where the file leaves doubt",
    )
    add(
        "--recordings",
        type=Path,
        metavar="TABLE",
        help="who is in which recording, as for the kind 'recordings', where file names do not say",
    )


def _add_answer_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how to read the answers").add_argument
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    add(
        "--kind",
        **repeatable,
        metavar="[QUESTION=]KIND",
        help="single-label, multi-label or rating; default: as the votes show; repeatable",
    )
    add("--classes", **_NAMES, metavar="A,B,C", help="all classes, or a scale's words, in order")
    add("--separator", default="|", help="between the labels of one annotation (|)")
    add("--skip", **repeatable, metavar="TEXT", help="an answer that is no vote; repeatable")
    add(
        "--unmarked",
        choices=("none", "unseen"),
        default="none",
        help="an utterance without an annotator's mark is their vote for no label, or was not seen",
    )
    add(
        "--reached",
        **repeatable,
        metavar="[[CONVERSATION:]ANNOTATOR=]PLACE",
        help="how far they got: 'end', 'last' for their last mark, or a time; repeatable",
    )
    add(
        "--drop-strays",
        action="store_true",
        help="accept a tier although most of its labels fit no utterance",
    )


if __name__ == "__main__":
    cli.run(main)
