"""A finished run's model: all that `predict` needs, without the optimiser or Orbax."""

import json
import zlib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from madjax import flags, questions
from madjax.corpus.store import Encoder
from madjax.errors import InputError
from madjax.evaluation.calibration import Calibration
from madjax.files import read_arrays, read_json, write_arrays, write_json
from madjax.learners.contract import Model
from madjax.questions import MULTI_LABEL, Question
from madjax.runs.folder import finished_identity


class Trained(NamedTuple):
    learner: str
    questions: tuple[Question, ...]  # with the classes that training met
    encoders: dict[str, Encoder]  # by stream, in the order that the model takes them
    widths: list[int]  # of those streams
    model: Model
    calibration: Calibration
    # From scores to annotators' shares. A calibrated learner needs none; formats 1 and 2 lack it.
    share_rule: Calibration | None = None


def write_model(folder: Path, trained: Trained) -> None:
    description = {
        "learner": trained.learner,
        "questions": questions.to_json(trained.questions),
        "encoders": {name: encoder._asdict() for name, encoder in trained.encoders.items()},
        "widths": trained.widths,
        "sizes": dict(trained.model.sizes),
        "calibration": _listed(trained.calibration),
        "share_rule": trained.share_rule and _listed(trained.share_rule),
    }
    write_arrays(folder / "model.npz", dict(flags.fields(trained.model.arrays, dot="/")))
    write_json(folder / "model.json", description | {"checksum": _checksum(folder, description)})


def read_model(run: Path) -> Trained:
    finished_identity(run)
    return read_stored_model(run)


def read_stored_model(folder: Path) -> Trained:
    stored = read_json(folder / "model.json")
    arrays = _nested(read_arrays(folder / "model.npz"))
    if stored.keys() == {"classes", "encoders", "sizes", "calibration"}:  # Format 1.
        widths = [len(arrays["scaling"][name]["mean"]) for name in stored["encoders"]]
        stored |= {"learner": "transformer", "widths": widths}
    elif stored.pop("checksum", None) != _checksum(folder, stored):
        raise InputError(
            f"{folder}: damaged: model.json or model.npz is not as written; train it again"
        )
    if "classes" in stored:  # Formats 1 and 2 knew only one question, of one kind.
        stored["questions"] = [Question("labels", MULTI_LABEL, stored["classes"])._asdict()]
        stored["calibration"]["deviation"] = [0.0] * len(stored["classes"])
    sizes = {k: tuple(v) if isinstance(v, list) else v for k, v in stored["sizes"].items()}
    return Trained(
        learner=stored["learner"],
        questions=questions.from_json(stored["questions"]),
        encoders={name: Encoder(**fields) for name, fields in stored["encoders"].items()},
        widths=stored["widths"],
        model=Model(arrays, sizes),
        calibration=_rule(stored["calibration"]),
        share_rule=_rule(stored["share_rule"]) if stored.get("share_rule") else None,
    )


def _nested(by_path: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Flax has this, but importing it would slow the prediction of every other learner."""
    arrays: dict[str, Any] = {}
    for path, array in by_path.items():
        *parents, name = path.split("/")
        reduce(lambda level, key: level.setdefault(key, {}), parents, arrays)[name] = array
    return arrays


def _listed(rule: Calibration) -> dict[str, list[float]]:
    return {name: values.tolist() for name, values in rule._asdict().items()}


def _rule(listed: dict[str, list[float]]) -> Calibration:
    return Calibration(**{name: np.array(values) for name, values in listed.items()})


def _checksum(folder: Path, description: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(description).encode() + (folder / "model.npz").read_bytes())
