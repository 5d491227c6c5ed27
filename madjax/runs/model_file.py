"""A finished run's classifier: all that `predict` needs, without the optimiser or Orbax."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from madjax.data.files import read_arrays, read_json, write_arrays, write_json
from madjax.data.store import Encoder
from madjax.evaluation.calibration import Calibration
from madjax.runs.folder import finished_identity
from madjax.training.forward import Weights
from madjax.types import Scaling


class Trained(NamedTuple):
    classes: list[str]
    encoders: dict[str, Encoder]  # by stream, in the order that the model takes them
    sizes: dict[str, Any]  # config.model
    weights: Weights
    calibration: Calibration


def write_model(run: Path, trained: Trained) -> None:
    tree = {
        "params": trained.weights.params,
        "scaling": {
            name: scaling._asdict()
            for name, scaling in zip(trained.encoders, trained.weights.scaling, strict=True)
        },
    }
    write_arrays(run / "model.npz", flatten_dict(tree, sep="/"))
    description = {
        "classes": trained.classes,
        "encoders": {name: encoder._asdict() for name, encoder in trained.encoders.items()},
        "sizes": trained.sizes,
        "calibration": {name: v.tolist() for name, v in trained.calibration._asdict().items()},
    }
    write_json(run / "model.json", description)


def read_model(run: Path) -> Trained:
    finished_identity(run)
    description = read_json(run / "model.json")
    tree = unflatten_dict(read_arrays(run / "model.npz"), sep="/")
    encoders = {name: Encoder(**fields) for name, fields in description["encoders"].items()}
    scaling = tuple(Scaling(**tree["scaling"][name]) for name in encoders)
    calibration = Calibration(**{k: np.array(v) for k, v in description["calibration"].items()})
    weights = Weights(tree["params"], scaling)
    return Trained(description["classes"], encoders, description["sizes"], weights, calibration)
