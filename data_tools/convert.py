"""Makes a corpus folder from a public corpus in its own layout."""

import argparse
import importlib
from pathlib import Path

from madjax import cli
from madjax.errors import InputError

KINDS = ("duan", "hazumi", "speechocean762")  # modules of `corpora`


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m madjax.data_tools.convert", description=__doc__
    )
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("source", type=Path, help="the folder as its authors publish it")
    parser.add_argument("corpus", type=Path, help="a new folder")
    flags = parser.parse_args()
    if not flags.source.is_dir():
        raise InputError(f"{flags.source}: no such folder")

    from madjax.data.writing import write_corpus

    importer = importlib.import_module(f"madjax.data_tools.corpora.{flags.kind}")
    utterances, annotations, arrays = importer.load(flags.source)
    write_corpus(flags.corpus, utterances, annotations, arrays, f"{flags.kind}'s own features")
    print(f"Wrote {len(utterances):,} items and {len(annotations):,} votes to {flags.corpus}")
    if "audio" in utterances:
        print(f"Next: python -m madjax.data_tools.extract {flags.corpus}")


if __name__ == "__main__":
    cli.run(main)
