"""A finished run's classifier: all that `predict` needs, without the optimiser or Orbax."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from madjax.corpus.store import Encoder
from madjax.errors import InputError
from madjax.evaluation.calibration import Calibration
from madjax.files import read_arrays, read_json, write_arrays, write_json
from madjax.runs.folder import finished_identity


class Trained(NamedTuple):
    learner: str  # config.learner.name
    classes: list[str]
    encoders: dict[str, Encoder]  # by stream, in the order that the model takes them
    widths: list[int]  # of those streams
    sizes: dict[str, Any]  # the network's constructor arguments
    arrays: dict[str, Any]  # nested dicts of arrays
    calibration: Calibration


def write_model(run: Path, trained: Trained) -> None:
    description = trained._asdict() | {
        "encoders": {name: encoder._asdict() for name, encoder in trained.encoders.items()},
        "calibration": {name: v.tolist() for name, v in trained.calibration._asdict().items()},
    }
    write_arrays(run / "model.npz", flatten_dict(description.pop("arrays"), sep="/"))
    write_json(run / "model.json", description | {"checksum": _checksum(run, description)})


def read_model(run: Path) -> Trained:
    finished_identity(run)
    stored = read_json(run / "model.json")
    arrays = unflatten_dict(read_arrays(run / "model.npz"), sep="/")
    if stored.keys() == {"classes", "encoders", "sizes", "calibration"}:  # Format 1.
        widths = [len(arrays["scaling"][name]["mean"]) for name in stored["encoders"]]
        stored |= {"learner": "transformer", "widths": widths}
    elif stored.pop("checksum", None) != _checksum(run, stored):
        raise InputError(
            f"{run}: damaged: model.json or model.npz is not as written; repeat its train command"
        )
    return Trained(
        learner=stored["learner"],
        classes=stored["classes"],
        encoders={name: Encoder(**fields) for name, fields in stored["encoders"].items()},
        widths=stored["widths"],
        sizes={k: tuple(v) if isinstance(v, list) else v for k, v in stored["sizes"].items()},
        arrays=arrays,
        calibration=Calibration(**{k: np.array(v) for k, v in stored["calibration"].items()}),
    )


def _checksum(run: Path, description: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(description).encode() + (run / "model.npz").read_bytes())
