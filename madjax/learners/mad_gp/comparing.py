"""The products of training rows' views, which cost most and are the same for every question."""

from collections.abc import Sequence

import jax
import numpy as np

from madjax.learners.mad_gp.kernel import Products, products
from madjax.learners.mad_gp.plan import Plan
from madjax.learners.mad_gp.views import Reader

_KEPT_BYTES = 2**29


class Comparer:
    """If they are `shared` by several questions, it keeps the first products up to a bound."""

    def __init__(self, plan: Plan, read: Reader, shared: bool) -> None:
        self._read, self._views, self._room = read, plan.views, shared * _KEPT_BYTES
        self._landmarks = jax.device_put(read(plan.landmarks, plan.views))
        self._kept: dict[tuple[bytes, bool], dict[str, Products]] = {}

    def among(self, rows: np.ndarray) -> np.ndarray:
        """[V, rows, rows] in all views."""
        return np.stack([own.inner for own in self._products(rows, self._views, True).values()])

    def with_landmarks(self, rows: np.ndarray, names: Sequence[str]) -> dict[str, Products]:
        return self._products(rows, names, False)

    def _products(self, rows: np.ndarray, names: Sequence[str], among: bool) -> dict[str, Products]:
        key = rows.tobytes(), among
        if (kept := self._kept.get(key, {})).keys() >= set(names):
            return {name: kept[name] for name in names}
        views = self._read(rows, names)
        found = products(views, views if among else {n: self._landmarks[n] for n in names})
        self._room -= sum(own.inner.nbytes for own in found.values())
        if self._room > 0:
            self._kept[key] = found
        return found
