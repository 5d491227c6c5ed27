"""Writes tables and figures over finished runs. Runs that differ only in seed share a row."""

import argparse
from pathlib import Path

from madjax import cli
lazy from madjax.reports.parts import PARTS, protect_parts, write_part
lazy from madjax.reports.rows import read_rows


def main() -> None:
    parser = argparse.ArgumentParser(prog=cli.program("report"), description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="runs on one corpus")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the files")
    flags = parser.parse_args()

    rows = read_rows(flags.runs)
    protect_parts(PARTS, flags.out)
    for part in PARTS:
        print(write_part(part, rows, flags.out))


if __name__ == "__main__":
    cli.run(main)
