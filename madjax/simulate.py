"""Writes the simulated corpus into a folder."""

import argparse
from pathlib import Path

from madjax import cli
lazy from madjax.corpus.simulate import write_simulated


def main() -> None:
    parser = argparse.ArgumentParser(prog=cli.program("simulate"), description=__doc__)
    parser.add_argument("corpus", type=Path, help="a new folder")
    corpus = parser.parse_args().corpus

    write_simulated(corpus)
    print(f"Wrote the simulated corpus to {corpus}")


if __name__ == "__main__":
    cli.run(main)
