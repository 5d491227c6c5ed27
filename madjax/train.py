"""Trains a classifier on a corpus. The same command resumes a run that was stopped."""

import argparse
import contextlib
from pathlib import Path

from madjax import cli
from madjax.config import get_config
from madjax.errors import InputError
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
    several = parser.add_argument_group("several hosts (run the same command on each)")
    several.add_argument(
        "--distributed", action="store_true", help="join the hosts of a TPU pod or a Slurm job"
    )
    several.add_argument("--coordinator", metavar="ADDRESS:PORT", help="or name host 0's address,")
    several.add_argument("--hosts", type=int, metavar="N", help="the number of hosts,")
    several.add_argument("--host", type=int, metavar="I", help="and which this is, from 0")
    flags, overrides = parse_with_overrides(parser)
    overrides |= {"kind": ",".join(flags.kind)} if flags.kind else {}
    config = override(load_config(flags.config), overrides)
    place = flags.coordinator, flags.hosts, flags.host
    if 0 < place.count(None) < len(place):
        raise InputError("--coordinator, --hosts and --host go together: give all or none")
    if flags.coordinator is not None and not flags.coordinator.rpartition(":")[2].isdecimal():
        raise InputError(f"--coordinator is {flags.coordinator!r}; it must be ADDRESS:PORT")

    distributed = flags.distributed or flags.coordinator
    with hosts.joined(*place) if distributed else contextlib.nullcontext():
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
