"""Finds a pretrained model by hub name or folder, and reads its weights."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import jax
import numpy as np
import safetensors
from tqdm.auto import tqdm

from madjax.errors import InputError
from madjax.files import read_json

Tensors = dict[str, np.ndarray]


class Pretrained(NamedTuple):
    name: str  # by which it is found from any working directory
    folder: Path
    config: dict[str, Any]
    tensors: Tensors
    digest: str  # of the tensors, so that it is the same wherever they came from


def load_pretrained(name: str, kinds: Mapping[str, str], files: Sequence[str] = ()) -> Pretrained:
    """Reads the tensors whose names contain the text that `kinds` gives, named by what follows it.

    A model of another kind is refused before its weights are downloaded.
    """
    config_file = _locate(name, ["config.json"]) / "config.json"
    if not config_file.is_file():
        raise InputError(f"{name}: has no config.json")
    config = read_json(config_file)
    if (kind := model_kind(config)) not in kinds:
        raise InputError(f"{name}: is a {kind} model, and this stream takes {' or '.join(kinds)}")
    folder = _locate(name, ["config.json", "model.safetensors", "model-*.safetensors", *files])
    tensors, part = {}, kinds[kind]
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
    name = str(folder.absolute()) if folder == Path(name) else name
    return Pretrained(name, folder, config, tensors, digest.hexdigest())


def model_kind(config: dict[str, Any]) -> str:
    """transformers and timm each have their own word for it."""
    return str(config.get("model_type", config.get("architecture")))


def choose_depth(model: Pretrained, depth: int) -> tuple[int, dict[str, float]]:
    """How many layers to run, and the setting that records an early stop."""
    whole = model.config.get("encoder_layers", model.config.get("num_hidden_layers", 0))
    if not 0 <= depth <= whole:
        choice = f"from 1 to {whole}, or 0 for all layers" if whole else "0: it cannot stop early"
        raise InputError(f"{model.name}: the depth is {depth}, and must be {choice}")
    return depth or whole, {"depth": depth} if 0 < depth < whole else {}


def spaced(depth: int, most: int) -> list[int]:
    """Evenly spaced layers, counted from 1, that end with the last."""
    return sorted({-(-depth * step // most) for step in range(1, most + 1)})


def flax_layer(tensors: Tensors, name: str) -> Tensors:
    """A PyTorch linear, convolution or layer-norm module's weights, as Flax lays them out."""
    weight = tensors[f"{name}.weight"]
    bias = tensors.get(f"{name}.bias", np.zeros(len(weight), np.float32))
    if weight.ndim == 1:
        return {"scale": weight, "bias": bias}
    return {"kernel": weight.transpose(*range(2, weight.ndim), 1, 0), "bias": bias}


def on_each_device(params: Any) -> Callable[[], Any]:
    """A function that gives the weights on the calling thread's default device."""
    first, *others = jax.local_devices()
    copies = {first: jax.device_put(params, first)}
    if others:
        # On a CPU these are views, which the other devices then use in place.
        on_host = jax.device_get(copies[first])
        copies |= {device: jax.device_put(on_host, device) for device in others}
    return lambda: copies[jax.config.values["jax_default_device"] or first]


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def asked_precision() -> str:
    """What JAX_DEFAULT_MATMUL_PRECISION asks for, if anything. Any finer setting gets float32."""
    asked = jax.config.values["jax_default_matmul_precision"]
    if asked in (None, "default"):
        return ""
    return "bfloat16" if asked in ("bfloat16", "BF16_BF16_BF16", "BF16_BF16_F32") else "float32"


def choose_precision(stated: str) -> str:
    """The type of the matrix products. Sums along the network stay in float32."""
    if stated not in ("", "float32", "bfloat16"):
        raise InputError(f"an encoder's precision is float32 or bfloat16, and not {stated!r}")
    return stated or asked_precision() or ("bfloat16" if on_accelerator() else "float32")


def at_precision(precision: str, network: Callable[..., Any]) -> Callable[..., Any]:
    """Unless they are told otherwise, accelerators round the factors of float32 products too."""

    def forward(*arguments: Any) -> Any:
        with jax.default_matmul_precision(precision):
            return network(*arguments)

    return forward


class _Bar(tqdm):
    """Shown only on a terminal, and only while it runs."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"leave": False, "disable": None})


def _locate(name: str, files: list[str]) -> Path:
    """A name on the hub may end in @REVISION: a commit, tag or branch."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    repository, _, revision = name.partition("@")
    try:
        return Path(
            huggingface_hub.snapshot_download(
                repository, revision=revision or None, allow_patterns=files, tqdm_class=_Bar
            )
        )
    except Exception as error:  # Its HTTP and Xet clients raise their own, which share no base.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{name}: is no folder, and could not be downloaded: {cause}") from error
