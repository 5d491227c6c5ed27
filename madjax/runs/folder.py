"""The run folder: which run it holds, and the guard against overwriting another."""

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import madjax
from madjax.errors import InputError
from madjax.files import check_local, read_json, sole_writer, write_json
from madjax.runs.identity import CODE, differences

log = logging.getLogger(__name__)

FORMAT_VERSION = 3
RUN, CONFIG, METRICS = "run.json", "config.json", "metrics.json"
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


@contextmanager
def claim(folder: Path, config: dict[str, Any], identity: dict[str, Any]) -> Iterator[None]:
    """Holds `folder`, which must be new, hold this very run, or hold one that saved nothing.

    An unfinished run of another version of madjax resumes, and its record says so.
    """
    check_local(folder)
    names = {path.name for path in folder.glob("[!.]*")}
    if names and RUN not in names:
        raise InputError(f"{folder}: is not empty and holds no run; name another workdir")
    with sole_writer(folder):
        finished, record = (folder / METRICS).is_file(), dict[str, Any]()
        stored = read_json(folder / RUN, FORMAT_VERSION) if RUN in names else {}
        if names - {RUN, CONFIG, "logs"}:
            changes = differences(stored["identity"], identity)
            if changes.keys() - {CODE} or (changes and finished):
                causes = "; ".join(list(changes.values())[:3])
                raise InputError(
                    f"{folder}: holds a different run ({causes}); name another workdir"
                )
            if changes:
                log.warning("%s was begun by another version of madjax, and goes on.", folder)
            if changes or "begun_with" in stored:
                record["begun_with"] = stored.get("begun_with", stored["versions"])
        if not finished:
            versions = {"madjax": madjax.__version__, "python": platform.python_version()}
            versions |= {name: version(name) for name in _LIBRARIES}
            record |= {"format_version": FORMAT_VERSION, "identity": identity, "versions": versions}
            write_json(folder / RUN, record)
            write_json(folder / CONFIG, config)
        yield


def finished_identity(folder: Path) -> dict[str, Any]:
    """The identity of the run in `folder`, which must have run to its end."""
    if not (folder / RUN).is_file():
        raise InputError(f"{folder}: is not a run folder: it has no {RUN}")
    record = read_json(folder / RUN, FORMAT_VERSION)
    if not (folder / METRICS).is_file():
        raise InputError(f"{folder}: the run has not finished; repeat its train command to resume")
    return record["identity"]
