"""Finds a pretrained model by hub name or folder, and reads its weights."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import numpy as np
import safetensors

from madjax.data.files import read_json
from madjax.errors import InputError


class Pretrained(NamedTuple):
    config: dict[str, Any]
    tensors: dict[str, np.ndarray]
    digest: str  # of the tensors, so that it is the same wherever they came from


def load_pretrained(name: str, part: str) -> Pretrained:
    """Reads the tensors whose names contain `part`, named by what follows it."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _download(name)
    tensors = {}
    for path in sorted(folder.glob("model*.safetensors")):
        try:
            with safetensors.safe_open(path, "numpy") as file:
                for key in filter(lambda key: part in key, file.keys()):
                    tensors[key.partition(part)[2]] = file.get_tensor(key).astype(np.float32)
        except safetensors.SafetensorError as error:
            raise InputError(f"{path}: damaged: {error}") from error
    if not tensors:
        raise InputError(f"{name}: has no model.safetensors with {part!r} weights")
    digest = hashlib.sha256()
    for key in sorted(tensors):
        digest.update(tensors[key].data)
    return Pretrained(read_json(folder / "config.json"), tensors, digest.hexdigest())


def _download(name: str) -> Path:
    try:
        return Path(
            huggingface_hub.snapshot_download(
                name, allow_patterns=["config.json", "model.safetensors", "model-*.safetensors"]
            )
        )
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: is no folder, and could not be downloaded: {cause}") from error
