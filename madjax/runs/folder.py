"""The run folder: which run it holds, and the guard against overwriting another."""

import hashlib
import inspect
import json
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import madjax
from madjax.config import INCIDENTAL
from madjax.errors import InputError
from madjax.files import read_json, sole_writer, write_json
from madjax.flags import fields

FORMAT_VERSION = 2
RUN, CONFIG, METRICS = "run.json", "config.json", "metrics.json"
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
# Defaults that an identity leaves out, so that runs of format 1, which lack them, keep theirs.
_UNSTATED = {"learner.name": "transformer", "annotator_layer": "none", "reweighting.name": "none"}


def plain_config(config: ConfigDict) -> dict[str, Any]:
    """The config as JSON holds it. A user's function stands as its name and its source's digest."""

    def described(function: Callable[..., Any]) -> str:
        return f"{function.__qualname__}@{digest(inspect.getsource(function))}"

    return json.loads(json.dumps(config.to_dict(), default=described))


def identity(config: dict[str, Any], data_digest: str) -> dict[str, Any]:
    """All that decides a run's result."""
    settings = {
        f"config.{name}": value
        for name, value in fields(config)
        if name not in INCIDENTAL and (name, value) not in _UNSTATED.items()
    }
    return settings | {"data": data_digest}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


@contextmanager
def claim(folder: Path, config: dict[str, Any], data_digest: str) -> Iterator[None]:
    """Holds `folder`, which must be new, empty, or hold this very run."""
    names = {path.name for path in folder.glob("[!.]*")}
    if names and RUN not in names:
        raise InputError(f"{folder}: is not empty and holds no run; name another workdir")
    with sole_writer(folder):
        wanted = identity(config, data_digest)
        if (folder / RUN).is_file():
            _check_same(folder, read_json(folder / RUN, FORMAT_VERSION)["identity"], wanted)
        if not (folder / METRICS).is_file():
            versions = {"madjax": madjax.__version__, "python": platform.python_version()}
            versions |= {name: version(name) for name in _LIBRARIES}
            record = {"format_version": FORMAT_VERSION, "identity": wanted, "versions": versions}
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


def _check_same(folder: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    changes = [
        "its corpus had other labels, splits or features"
        if name == "data"
        else f"{name} is {stored.get(name)!r} there and {wanted.get(name)!r} here"
        for name in sorted(stored.keys() | wanted.keys())
        if stored.get(name) != wanted.get(name)
    ]
    if changes:
        raise InputError(
            f"{folder}: holds a different run ({'; '.join(changes[:3])}); name another workdir"
        )
