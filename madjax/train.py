"""Trains a classifier on a corpus. The same command resumes a run that was stopped."""

import argparse
from pathlib import Path

from madjax import cli
from madjax.config import get_config
from madjax.flags import describe, load_config, override, parse_with_overrides


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m madjax.train",
        description=__doc__,
        epilog=describe(get_config()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--config", type=Path, required=True, help="e.g. experiments/mad_lm.py")
    parser.add_argument("--workdir", type=Path, help="the run folder (default: one under runs/)")
    flags, overrides = parse_with_overrides(parser)
    config = override(load_config(flags.config), overrides)

    from madjax.data.files import read_json
    from madjax.evaluation.summary import side_by_side
    from madjax.runs.folder import METRICS
    from madjax.runs.trainer import train

    run = train(config, flags.workdir)
    print(side_by_side({config.name: read_json(run / METRICS)["test"]}))
    print(f"Run folder: {run}")


if __name__ == "__main__":
    cli.run(main)
