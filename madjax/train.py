"""Trains a classifier on a corpus. The same command resumes a run that was stopped."""

import argparse
from pathlib import Path

from madjax import cli, host_flags
from madjax.config import get_config
from madjax.flags import describe, load_config, override, parse_with_overrides
lazy from madjax import hosts
lazy from madjax.evaluation.summary import side_by_side
lazy from madjax.files import read_json
lazy from madjax.runs.folder import METRICS
lazy from madjax.runs.results import REPORT
lazy from madjax.runs.trainer import train


def main() -> None:
    parser = argparse.ArgumentParser(
        prog=cli.program("train"),
        description=__doc__,
        epilog=describe(get_config()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--config", type=Path, required=True, help="e.g. experiments/mad_lm.py")
    parser.add_argument("--workdir", type=Path, help="the run folder (default: one under runs/)")
    parser.add_argument(
        "--kind",
        action="append",
        metavar="[QUESTION=]KIND",
        help="single-label, multi-label or rating; sets config.kind; repeatable",
    )
    host_flags.add_to(parser)
    flags, overrides = parse_with_overrides(parser)
    overrides |= {"kind": ",".join(flags.kind)} if flags.kind else {}
    config = override(load_config(flags.config), overrides)
    with host_flags.joined(flags):
        run = train(config, flags.workdir)
    if hosts.is_first():
        print(side_by_side({config.name: read_json(run / METRICS)["test"]}))
        print(f"Report: {run / REPORT}\nRun folder: {run}")
        if config.data:
            own = [] if isinstance(config.learner.name, str) else [f"--config={flags.config}"]
            own += ["--skip-missing"]  # Items that nobody labelled may have no features.
            words = run, Path(config.data).expanduser(), f"--out={run / 'predictions'}", *own
            print(f"Next, on this corpus or another: {cli.command_line('predict', *words)}")


if __name__ == "__main__":
    cli.run(main)
