"""Reads ragged streams into views: named, fixed-width summaries of each utterance."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from madjax.learners.contract import Setting, Utterances
from madjax.types import Ragged

type Views = dict[str, np.ndarray]  # "STREAM.KIND" to [items, width]

# An utterance's edges hold little of what is said, and so much of who says it and where.
_OF_FRAMES = ("mean", "spread", "first", "last")
_OF_NEIGHBOURS = ("previous", "next", "around")
_LAYER = "layer"
_KEPT_BYTES = 2**27  # of mean frames, and as many of the other summaries


def view_names(utterances: Utterances, items: np.ndarray, context: bool) -> list[str]:
    """The views that can tell `items` apart, in the order of their names."""
    context = context and not utterances.context.lone[items].all()
    names = [
        f"{index}.{kind}"
        for index, stream in enumerate(utterances.streams.values())
        for kind in (
            *((*_OF_FRAMES, "length") if stream.length[items].max() > 1 else ("mean",)),
            *(_OF_NEIGHBOURS if context else ()),
            *_layer_kinds(stream),
        )
    ]
    return sorted(names + ["0.progress"] * context)


def reads_context(view: str) -> bool:
    return view.endswith((*_OF_NEIGHBOURS, "progress"))


def is_layer(view: str) -> bool:
    return f".{_LAYER}" in view


class Summaries:
    """Keeps the latest summaries up to a bound, since neighbours and folds ask for them again."""

    def __init__(self, utterances: Utterances) -> None:
        self.streams, self._context = list(utterances.streams.values()), utterances.context
        kept = _KEPT_BYTES // (4 * sum(stream.values.shape[1] for stream in self.streams))
        self._means = [lru_cache(kept)(partial(_mean, stream)) for stream in self.streams]
        self._others = [lru_cache(kept // 3)(partial(_others, stream)) for stream in self.streams]

    def views(self, items: np.ndarray, names: Sequence[str]) -> Views:
        """A row is NaN where the utterance lacks the stream."""
        found = {"0.progress": self._context.progress[items, None].astype(np.float32)}
        for index, stream in enumerate(self.streams):
            kinds = {name.partition(".")[2] for name in names if name.startswith(f"{index}.")}
            views = {
                "mean": _stacked(self._means[index], items),
                "length": stream.length[items, None].astype(np.float32),
            }
            if not kinds.isdisjoint(_OF_FRAMES[1:]):
                others = _stacked(self._others[index], items).swapaxes(0, 1)
                views |= dict(zip(_OF_FRAMES[1:], others, strict=True))
            if not kinds.isdisjoint(layers := _layer_kinds(stream)):
                rows = _stacked(partial(_layers, stream), items)
                parts = np.split(rows, np.cumsum(stream.layer_widths)[:-1], axis=1)
                views |= dict(zip(layers, parts, strict=True))
            if not kinds.isdisjoint(_OF_NEIGHBOURS):
                views |= self._of_neighbours(index, self._context.nearby[items])
            found |= {f"{index}.{kind}": view for kind, view in views.items()}
        return {name: found[name] for name in names}

    def _of_neighbours(self, index: int, nearby: np.ndarray) -> Views:
        means, present = (
            _stacked(self._means[index], nearby),
            self.streams[index].length[nearby] > 0,
        )
        count, middle = present.sum(axis=1, keepdims=True, dtype=np.float32), nearby.shape[1] // 2
        total = means.sum(axis=1, where=present[..., None])
        return {
            "previous": means[:, middle - 1],
            "next": means[:, middle + 1],
            "around": total / np.where(count, count, np.nan),
        }


def shared_summaries(utterances: Utterances, setting: Setting) -> Summaries:
    """Those of the earlier folds, if there were any."""
    memo = {} if setting.memo is None else setting.memo
    return memo.setdefault("summaries", Summaries(utterances))


def _stacked(summary: Callable[[int], np.ndarray], items: np.ndarray) -> np.ndarray:
    rows = np.array([summary(item) for item in items.ravel().tolist()])
    return rows.reshape(*items.shape, *rows.shape[1:])


def _frames(stream: Ragged, item: int) -> np.ndarray:
    if not stream.length[item]:
        return np.full((1, stream.values.shape[1]), np.nan, np.float32)
    return np.asarray(stream.item(item))


def _layer_kinds(stream: Ragged) -> list[str]:
    return [f"{_LAYER}{place}" for place in range(len(stream.layer_widths))]


def _layers(stream: Ragged, item: int) -> np.ndarray:
    if not stream.length[item]:
        return np.full(sum(stream.layer_widths), np.nan, np.float32)
    return stream.layers(item).astype(np.float32)


def _mean(stream: Ragged, item: int) -> np.ndarray:
    return _frames(stream, item).mean(axis=0, dtype=np.float64).astype(np.float32)


def _others(stream: Ragged, item: int) -> np.ndarray:
    frames = _frames(stream, item)
    return np.array([frames.std(axis=0, dtype=np.float64), frames[0], frames[-1]], np.float32)
