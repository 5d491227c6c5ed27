"""Trains ERM, MAD-LM and MAD-GP, by default on the simulated corpus, and prints their scores."""

import argparse
from pathlib import Path

from madjax import cli
from madjax.experiments import best, erm, mad_lm
from madjax.flags import override_each, parse_with_overrides
lazy from madjax.evaluation.summary import side_by_side
lazy from madjax.files import read_json
lazy from madjax.runs.folder import METRICS
lazy from madjax.runs.inputs import load_shared_corpus
lazy from madjax.runs.sweep import sweep


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m madjax.experiments.demo", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/demo"))
    flags, overrides = parse_with_overrides(parser)
    configs = [method.get_config() for method in (erm, mad_lm, best)]
    override_each(configs, {"targets": "any"} | overrides)  # All are scored on the paper's labels.

    swept = sweep(load_shared_corpus(configs), configs, 1, flags.out)
    print(side_by_side({name: read_json(runs[0] / METRICS)["test"] for name, runs, _ in swept}))
    print(f"The run folders are in {flags.out / 'runs'}")


if __name__ == "__main__":
    cli.run(main)
