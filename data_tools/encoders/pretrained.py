"""Finds a pretrained model by hub name or folder, and reads its weights."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import safetensors
from tqdm.auto import tqdm

from madjax.errors import InputError
from madjax.files import read_json

Tensors = dict[str, np.ndarray]


class Pretrained(NamedTuple):
    name: str
    folder: Path
    config: dict[str, Any]
    tensors: Tensors
    digest: str  # of the tensors, so that it is the same wherever they came from


def load_pretrained(
    name: str, kinds: Sequence[str], part: str = "", files: Sequence[str] = ()
) -> Pretrained:
    """Reads the tensors whose names contain `part`, named by what follows it.

    A model that is none of `kinds` is refused before its weights are downloaded.
    """
    config_file = _locate(name, ["config.json"]) / "config.json"
    if not config_file.is_file():
        raise InputError(f"{name}: has no config.json")
    config = read_json(config_file)
    if (kind := model_kind(config)) not in kinds:
        raise InputError(f"{name}: is a {kind} model, and this stream takes {' or '.join(kinds)}")
    folder = _locate(name, ["config.json", "model.safetensors", "model-*.safetensors", *files])
    tensors = {}
    for path in sorted(folder.glob("model*.safetensors")):
        try:
            with safetensors.safe_open(path, "numpy") as file:
                for key in filter(lambda key: part in key, file.keys()):
                    tensor = file.get_tensor(key).astype(np.float32, copy=False)
                    tensors[key[key.index(part) + len(part) :]] = tensor
        except safetensors.SafetensorError as error:
            raise InputError(f"{path}: damaged: {error}") from error
    if not tensors:
        raise InputError(f"{name}: has no model.safetensors with this encoder's weights")
    digest = hashlib.sha256()
    for key in sorted(tensors):
        digest.update(tensors[key].data)
    return Pretrained(name, folder, config, tensors, digest.hexdigest())


def model_kind(config: dict[str, Any]) -> str | None:
    """transformers and timm each have their own word for it."""
    return config.get("model_type", config.get("architecture"))


def flax_layer(tensors: Tensors, name: str) -> Tensors:
    """A PyTorch linear, convolution or layer-norm module's weights, as Flax lays them out."""
    weight = tensors[f"{name}.weight"]
    bias = tensors.get(f"{name}.bias", np.zeros(len(weight), np.float32))
    if weight.ndim == 1:
        return {"scale": weight, "bias": bias}
    return {"kernel": weight.transpose(*range(2, weight.ndim), 1, 0), "bias": bias}


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def compute_dtype() -> Any:
    """Of the matrix products. Sums along the network stay in float32."""
    return jnp.bfloat16 if on_accelerator() else jnp.float32


class _Bar(tqdm):
    """Shown only on a terminal, and only while it runs."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"leave": False, "disable": None})


def _locate(name: str, files: list[str]) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=files, tqdm_class=_Bar))
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: is no folder, and could not be downloaded: {cause}") from error
