"""A fitted MAD-GP, and its place in a run folder's nested arrays."""

from typing import Any, NamedTuple

import numpy as np

from madjax.learners.contract import Model
from madjax.learners.mad_gp.evidence import Evidence
from madjax.learners.mad_gp.kernel import Kernel
from madjax.learners.mad_gp.plan import MAIN
from madjax.learners.mad_gp.probabilities import Link, Scale
from madjax.learners.mad_gp.speakers import Recogniser
from madjax.learners.mad_gp.thresholds import Thresholds
from madjax.learners.mad_gp.views import levels
from madjax.learners.summaries import Views
from madjax.types import Array

_LAYOUT = 2


class Head(NamedTuple):
    """What answers one question from some of the views."""

    kernel: Kernel
    weights: np.ndarray  # [landmarks, K]
    effects: np.ndarray  # [S, K]
    link: Array  # [3 K + 1, K]
    scale: Scale | None  # of a rating
    thresholds: Thresholds | None  # of a multi-label question
    shares: Array | None = None  # as `link`, of a question with classes; layout 1 has none


class Fitted(NamedTuple):
    quantiles: Views
    landmarks: Views  # doubled ranks
    recogniser: Recogniser
    heads: dict[str, Head]  # by "QUESTION.main" and "QUESTION.lone", the questions counted from 0


def head_of(evidence: Evidence, link: Link, thresholds: Thresholds | None) -> Head:
    """Leaves out what only cross-validation needed."""
    kernel, weights, effects, _ = evidence
    return Head(kernel, weights, effects[-1], link.weights, link.scale, thresholds, link.shares)


def to_model(fitted: Fitted) -> Model:
    return Model(_as_dicts(fitted), {"layout": _LAYOUT})


def from_model(model: Model) -> Fitted:
    arrays = model.arrays if "layout" in model.sizes else _from_layout_1(model.arrays)
    parts = {"kernel": Kernel, "scale": Scale, "thresholds": Thresholds}
    heads = {
        name: Head(
            **head | {k: part(**head[k]) if k in head else None for k, part in parts.items()}
        )
        for name, head in arrays["heads"].items()
    }
    # An empty dict leaves no trace in a file of arrays.
    recogniser = Recogniser(**{"discriminants": {}} | arrays["recogniser"])
    return Fitted(arrays["quantiles"], arrays["landmarks"], recogniser, heads)


def _as_dicts(tree: Any) -> Any:
    tree = tree._asdict() if isinstance(tree, tuple) and hasattr(tree, "_asdict") else tree
    if not isinstance(tree, dict):
        return np.asarray(tree)
    return {name: _as_dicts(part) for name, part in tree.items() if part is not None}


def _nearest(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values)


def _from_layout_1(twins: dict[str, Any]) -> dict[str, Any]:
    """It has one multi-label question. Its lone twin repeats the main one's views and speakers."""
    main = twins[MAIN]
    return {
        "quantiles": main["quantiles"],
        "landmarks": {
            name: _nearest(levels(*main["quantiles"][name].shape), scores)
            for name, scores in main["landmarks"].items()
        },
        "recogniser": {name: main["fitted"][name] for name in Recogniser._fields},
        "heads": {
            f"0.{name}": {
                "kernel": twin["kernel"]
                | dict.fromkeys(("linear", "doubt"), np.float32(0))
                | {"unit": np.ones_like(twin["kernel"]["reach"])},
                "weights": twin["fitted"]["weights"],
                "effects": twin["fitted"]["effects"],
                "link": twin["link"],
                "thresholds": {"cut": twin["cut"], "shifts": twin["cut_shifts"]},
            }
            for name, twin in twins.items()
        },
    }
