"""The flags with which a command joins several hosts. Without them nothing listens."""

import argparse
from contextlib import AbstractContextManager, nullcontext

from madjax.errors import InputError
lazy from madjax import hosts


def add_to(parser: argparse.ArgumentParser) -> None:
    several = parser.add_argument_group("several hosts (run the same command on each)")
    several.add_argument(
        "--distributed", action="store_true", help="join the hosts of a TPU pod or a Slurm job"
    )
    several.add_argument("--coordinator", metavar="ADDRESS:PORT", help="or name host 0's address,")
    several.add_argument("--hosts", type=int, metavar="N", help="the number of hosts,")
    several.add_argument("--host", type=int, metavar="I", help="and which this is, from 0")


def given(flags: argparse.Namespace) -> bool:
    place = flags.coordinator, flags.hosts, flags.host
    if 0 < place.count(None) < len(place):
        raise InputError("--coordinator, --hosts and --host go together: give all or none")
    if flags.coordinator is not None and not flags.coordinator.rpartition(":")[2].isdecimal():
        raise InputError(f"--coordinator is {flags.coordinator!r}; it must be ADDRESS:PORT")
    return bool(flags.distributed or flags.coordinator)


def joined(flags: argparse.Namespace) -> AbstractContextManager[None]:
    if not given(flags):
        return nullcontext()
    return hosts.joined(flags.coordinator, flags.hosts, flags.host)
