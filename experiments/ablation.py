"""MAD-GP without each of its parts, on any corpus. Takes `--config.FIELD=VALUE` flags."""

import argparse
from pathlib import Path

from madjax import cli
from madjax.experiments import best
from madjax.flags import override, parse_with_overrides
lazy from madjax.reports.parts import protect_parts, write_part
lazy from madjax.reports.rows import read_rows
lazy from madjax.runs.inputs import load_shared_corpus
lazy from madjax.runs.sweep import sweep

VARIANTS = {
    "MAD-GP": {},
    "No single votes": {"learner.votes": "0"},
    "No speakers": {"learner.speakers": "false"},
    "No context": {"learner.context": "false"},
    "One threshold for all speakers": {"learner.own_threshold": "0"},
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m madjax.experiments.ablation", description=__doc__
    )
    parser.add_argument("--out", type=Path, required=True, help="for results, and runs under it")
    parser.add_argument("--seeds", type=int, default=5, choices=range(1, 101), metavar="N")
    flags, overrides = parse_with_overrides(parser)
    configs = [
        override(best.get_config(), {"targets": "any"} | overrides | changes | {"name": name})
        for name, changes in VARIANTS.items()
    ]

    protect_parts(["ablation"], flags.out)
    swept = sweep(load_shared_corpus(configs), configs, flags.seeds, flags.out)
    rows = read_rows([run for variant in swept for run in variant.runs])
    print(write_part("ablation", rows, flags.out))


if __name__ == "__main__":
    cli.run(main)
