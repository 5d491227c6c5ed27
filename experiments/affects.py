"""Tables 1, 4 and 5 and the dependence tree of Duan, Oyama, Sato and Kurihara's paper.

python -m madjax.experiments.affects SOURCE --out=results/affects
"""

import argparse
from pathlib import Path

from madjax import cli
lazy from madjax.answers.votes import VoteTable, code_votes
lazy from madjax.data_tools.corpora import duan
lazy from madjax.experiments import affects_tables, affects_tree
lazy from madjax.files import write_whole
lazy from madjax.tables import write_table


def main() -> None:
    parser = argparse.ArgumentParser("python -m madjax.experiments.affects", description=__doc__)
    parser.add_argument("source", type=Path, help="a checkout of duanbb/Emotion-Interoperability")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--groupings", type=int, default=10, help="random groupings (default: 10)")
    flags = parser.parse_args()
    if flags.groupings < 2:
        parser.error("a spread needs at least 2 groupings")
    annotations = duan.load(flags.source).annotations
    assert annotations is not None
    table = code_votes(annotations, str(flags.source))
    print(_write_results(table, flags.groupings, flags.out))


def _write_results(table: VoteTable, groupings: int, out: Path) -> str:
    counts = affects_tables.label_counts(table)
    accuracies = affects_tables.accuracies(table.votes, groupings)
    text = affects_tables.as_markdown(counts, accuracies, groupings)
    write_table(out / "table1.csv", counts)
    write_table(out / "accuracies.csv", accuracies)
    write_whole(out / "tables.md", text)
    write_whole(out / "tree.png", affects_tree.draw_trees(affects_tree.tree_edges(table)))
    return text


if __name__ == "__main__":
    cli.run(main)
