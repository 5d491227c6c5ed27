"""Makes a corpus folder from recordings, from ELAN's files or from a public corpus."""

import argparse
import importlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from madjax import cli
from madjax.errors import InputError
from madjax.questions import RATING

if TYPE_CHECKING:
    from madjax.data_tools.corpora import Imported

_PUBLIC = ("duan", "hazumi", "speechocean762")  # modules of `corpora`


def main() -> None:
    flags = _parser().parse_args()
    if not flags.source.exists() or (flags.form in _PUBLIC and not flags.source.is_dir()):
        raise InputError(f"{flags.source}: no such {'folder' if flags.form in _PUBLIC else 'file'}")

    from madjax.corpus.writing import check_new, write_corpus

    check_new(flags.corpus)
    try:
        utterances, annotations, arrays, layout = _load(flags)
    except ModuleNotFoundError as error:
        raise InputError(f"{error}; reading recordings needs madjax's [media] extra") from error
    _write_layout(flags.corpus, layout)
    if flags.form == "recordings":
        from madjax.corpus.elan.writing import elan_files
        from madjax.files import write_whole

        for path, content in elan_files(flags.corpus, utterances, flags.corpus / "elan").items():
            write_whole(path, content)
    write_corpus(flags.corpus, utterances, annotations, arrays, f"{flags.form}'s own features")
    votes = "" if annotations is None else f" and {len(annotations):,} votes"
    print(f"Wrote {len(utterances):,} items{votes} to {flags.corpus}")
    if {"audio", "video"} & set(utterances.columns):
        print(f"Next: python -m madjax.data_tools.extract {flags.corpus}")


def _load(flags: argparse.Namespace) -> "Imported":
    from madjax.data_tools.corpora import Imported

    if flags.form == "recordings":
        from madjax.data_tools.conversations.recordings import cut_recordings

        return Imported(cut_recordings(flags.source, flags.corpus, flags.pause), None)
    if flags.form == "elan":
        from madjax.data_tools.conversations.elan import Rules, read_elan

        flags.utterances = flags.utterances or ["utterance_{speaker}", "utterance*"]
        rules = Rules(*(getattr(flags, name) for name in Rules._fields))
        return read_elan(flags.source, flags.corpus, rules)
    load = importlib.import_module(f"madjax.data_tools.corpora.{flags.form}").load
    return load(flags.source, ratings=True) if vars(flags).get("kind") else load(flags.source)


def _write_layout(corpus: Path, layout: Mapping[str, str | Sequence[str]]) -> None:
    from madjax.answers.layouts import LAYOUT_FILE
    from madjax.files import write_whole

    # JSON's strings and lists are TOML's too.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in layout.items())
    path, content = corpus / LAYOUT_FILE, "".join(lines).encode()
    if layout and path.exists() and path.read_bytes() != content:
        raise InputError(f"{path}: exists, and the corpus needs its own; name a new folder")
    if layout:
        write_whole(path, content)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m madjax.data_tools.convert", description=__doc__
    )
    kinds = parser.add_subparsers(dest="form", required=True, metavar="KIND")

    def add_kind(name: str, summary: str, source: str) -> argparse.ArgumentParser:
        kind = kinds.add_parser(name, help=summary, description=summary)
        kind.add_argument("source", type=Path, help=source)
        kind.add_argument("corpus", type=Path, help="a new folder")
        return kind

    recordings = add_kind(
        "recordings",
        "whole conversations, cut into utterances by voice activity",
        "a table with a row per participant: conversation, speaker, and video or audio; optionally "
        "channel, side, audio_offset and video_offset",
    )
    recordings.add_argument(
        "--pause", type=float, default=0.4, help="seconds of silence that end an utterance (0.4)"
    )
    elan = add_kind(
        "elan",
        "ELAN's files, with tiers of utterances and of annotators",
        "an .eaf file, or a folder of them",
    )
    elan.add_argument(
        "--utterances",
        action="append",
        metavar="PATTERN",
        help="the tiers of utterances, with * and {speaker}; repeatable (utterance*)",
    )
    elan.add_argument(
        "--annotators",
        action="append",
        default=[],
        metavar="PATTERN",
        help="the tiers of labels, with *, {annotator}, {speaker} and {label}; repeatable",
    )
    elan.add_argument(
        "--files",
        default="{conversation}.eaf",
        metavar="PATTERN",
        help="the files' paths in the folder, with *, {conversation} and {annotator} (%(default)s)",
    )
    elan.add_argument("--separator", default="|", help="between the labels of one annotation (|)")
    elan.add_argument(
        "--unmarked",
        choices=("none", "unseen"),
        default="none",
        help="an utterance without an annotator's mark is their vote for no label, or was not seen",
    )
    elan.add_argument(
        "--recordings",
        type=Path,
        metavar="TABLE",
        help="who is in which recording, as for the kind 'recordings', where file names do not say",
    )
    for name in _PUBLIC:
        public = add_kind(name, "a public corpus", "the folder as its authors publish it")
        if name != "duan":
            public.add_argument(
                "--kind", choices=[RATING], help="keep the raw ratings, and make no classes of them"
            )
    return parser


if __name__ == "__main__":
    cli.run(main)
