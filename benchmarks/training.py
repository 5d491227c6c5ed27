"""Times training and prediction beside PyTorch, on simulated corpora. Needs 3 GB of disk."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import training_corpora, training_runs, training_steps, training_torch
from benchmarks.timing import hardware
from madjax import hosts

PARTS = ("recipes", "steps", "long", "runs", "growth")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument(
        "--best",
        choices=training_torch.RECIPES,
        default="unpadded, by core",
        help="the tuned peer; the part 'recipes' shows which is fastest on a machine",
    )
    parser.add_argument(
        "--lengths",
        nargs="+",
        choices=training_corpora.SHAPES,
        default=["short", "log-normal"],
        help="for the part 'runs'",
    )
    flags = parser.parse_args()
    hosts.use_all_cores()
    print(hardware("jax", "torch"))
    for part in flags.parts:
        print()
        with tempfile.TemporaryDirectory() as folder:
            match part:
                case "recipes":
                    training_steps.recipes()
                case "steps":
                    training_steps.compare(flags.best, flags.turns)
                case "long":
                    training_steps.one_long_utterance(flags.turns)
                case "runs":
                    training_runs.compare(flags.lengths, flags.best, flags.turns, Path(folder))
                case "growth":
                    training_runs.growth(Path(folder))


if __name__ == "__main__":
    main()
