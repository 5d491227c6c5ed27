"""Saves and restores the training state. The only module that uses Orbax."""

import logging
import shutil
import zlib
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from madjax.learners.transformer.step import State

log = logging.getLogger(__name__)

_KEPT = 2
# Every host holds the whole state, so the first saves it alone and no disk need be shared.
_ALONE = ocp.options.MultiprocessingOptions(active_processes={0})


def save(folder: Path, state: State) -> None:
    """Orbax writes under a temporary name, so a folder named by its step was written whole."""
    leaves = _named_leaves(jax.device_get(state))
    path = folder / str(int(state.step))
    try:
        with _checkpointer() as checkpointer:
            checkpointer.save(path.resolve(), leaves | {"checksum": _checksum(leaves)}, force=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or _brief(error).rpartition(": ")[2]
        raise OSError(f"{path}: the checkpoint could not be saved: {cause}") from error
    earlier = [step for step in _steps(folder) if step <= state.step]
    for step in earlier[_KEPT:]:
        shutil.rmtree(folder / str(step))


def restore(folder: Path, like: State) -> State | None:
    """The last whole checkpoint, as host arrays, so that it suits any number of devices."""
    template = _named_leaves(jax.device_get(like))
    for step in _steps(folder):
        path = folder / str(step)
        try:
            with _checkpointer() as checkpointer:
                wanted = ocp.args.StandardRestore(template | {"checksum": _checksum({})})
                leaves = checkpointer.restore(path.resolve(), wanted)
        except Exception as error:  # Orbax reports damage with many types, Exception among them.
            log.warning("%s is not whole, and is passed over: %s", path, _brief(error))
            continue
        if leaves.pop("checksum") != _checksum(leaves):
            log.warning("%s is not whole, and is passed over: its checksum is wrong", path)
            continue
        log.info("Resuming from step %d in %s.", step, folder)
        return jax.tree.unflatten(jax.tree.structure(like), [leaves[name] for name in template])
    return None


def _checkpointer() -> ocp.Checkpointer:
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=_ALONE)
    return ocp.Checkpointer(handler, multiprocessing_options=_ALONE)


def _steps(folder: Path) -> list[int]:
    """The newest first."""
    return sorted((int(p.name) for p in folder.glob("*") if p.name.isdecimal()), reverse=True)


def _named_leaves(state: State) -> dict[str, np.ndarray]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="-"): np.asarray(leaf)
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def _checksum(leaves: dict[str, np.ndarray]) -> np.ndarray:
    checksum = 0
    for name in sorted(leaves):
        checksum = zlib.crc32(leaves[name].tobytes(), checksum)
    return np.array(checksum, np.uint32)


def _brief(error: BaseException) -> str:
    """TensorStore appends its whole specification and source locations in brackets."""
    return str(error).split(" [")[0].partition("\n")[0]
