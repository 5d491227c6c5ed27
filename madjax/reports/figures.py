"""Figure 1, each annotator's labels; and Figure 3, training frequency beside test F1."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from madjax.evaluation.metrics import GROUPS, cell_f1, frequency_groups
from madjax.evaluation.record import Record
from madjax.files import write_whole
from madjax.pages.names import shorten, text_width
from madjax.reports.rows import Row, baseline

_KINDS = ("pdf", "png")
FIGURE_FILES = [f"figure{number}.{kind}" for number in (1, 3) for kind in _KINDS]
_WIDTH = 7.0  # inches: both columns of a paper
_MOST_ANNOTATORS, _PANELS_ACROSS = 20, 5
_MOST_TICKS = 40
_MOST_NUMBERED_CELLS = 300
# Letters that DejaVu Sans lacks come from the first of these that has them.
_JAPANESE_FONT = "IPAexGothic"
_SYSTEM_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")


def figure_files(rows: Sequence[Row]) -> dict[str, Callable[[Path], None]]:
    """For `write_results`."""
    base = baseline(rows)
    others = [row for row in rows if row.runs and row is not base]
    compared = [base, *([row for row in others if row.name == "MAD-LM"] or others)[-1:]]
    files: dict[str, Callable[[Path], None]] = {}
    with figure_style():
        figures = annotator_figure(base.runs[0].record), frequency_figure(compared)
        for name, (figure, kind) in zip(FIGURE_FILES, product(figures, _KINDS), strict=True):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=200)
            files[name] = partial(write_whole, content=buffer.getvalue())
    return files


@contextmanager
def figure_style() -> Iterator[None]:
    with mpl.rc_context():
        import matplotlib_fontja  # noqa: F401 (adds its font, and changes the settings)

        installed = font_manager.get_font_names()
        others = [name for name in _SYSTEM_FONTS if name in installed]
        style: Any = {
            "font.family": ["DejaVu Sans", _JAPANESE_FONT, *others],
            "font.size": 7,
            "axes.titlesize": 8,
            "text.parse_math": False,
            "text.usetex": False,
            "pdf.fonttype": 42,  # Publishers refuse the default Type 3 fonts.
        }
        mpl.rcParams.update(style)
        yield


def annotator_rates(record: Record, annotator: int) -> np.ndarray:
    """[speakers, K]; NaN for a speaker whom the annotator never judged."""
    own = record.pairs[:, 0] == annotator
    rates = np.full(record.training_positives.shape, np.nan)
    rates[record.pairs[own, 1]] = record.pair_labels[own] / record.pair_votes[own, None]
    return rates


def annotator_figure(record: Record) -> Figure:
    votes = np.bincount(record.pairs[:, 0], record.pair_votes)
    shown = np.sort(np.argsort(-votes, kind="stable")[: min(_MOST_ANNOTATORS, (votes > 0).sum())])
    rates = [annotator_rates(record, annotator) for annotator in shown.tolist()]
    across = min(len(shown), _PANELS_ACROSS)
    down = math.ceil(len(shown) / across)
    figure = Figure((_WIDTH, _margin(record) + down * _panel_height(record)), layout="constrained")
    panels = figure.subplots(down, across, squeeze=False).ravel()
    for place, (annotator, values) in enumerate(zip(shown, rates, strict=True)):
        image = _heat_map(panels[place], record, values, "Blues", np.nanmax(rates))
        panels[place].set_title(f"Annotator {shorten(record.annotators[annotator])}")
        _name_axes(panels[place], record, place % across == 0, place + across >= len(shown))
    for unused in panels[len(shown) :]:
        unused.set_axis_off()
    label = "Label rate in training"
    figure.colorbar(image, ax=panels, label=label, aspect=20, pad=0.015)
    if len(shown) < (votes > 0).sum():
        figure.suptitle(f"The {len(shown)} of {(votes > 0).sum()} annotators with most votes")
    return figure


def frequency_figure(rows: Sequence[Row]) -> Figure:
    record = rows[0].runs[0].record
    figure = Figure(
        (_WIDTH, _margin(record) + 0.6 + 1.2 * _panel_height(record)), layout="constrained"
    )
    counts, *panels = figure.subplots(1, 1 + len(rows))
    positives = record.training_positives
    image = _heat_map(counts, record, positives, "Blues", positives.max(), "{:.0f}")
    counts.set_title("Positive utterances in training")
    _name_axes(counts, record, True, True)
    test = record.split == "test"
    for panel, row in zip(panels, rows, strict=True):
        scored = record.truth[test], record.speaker[test], len(record.speakers)
        f1 = np.mean(
            [
                cell_f1(run.record.scores[run.record.split == "test"] > 0.5, *scored)
                for run in row.runs
            ],
            axis=0,
        )
        image = _heat_map(panel, record, f1, "Oranges", 1, "{:.2f}")
        panel.set_title(f"Test F1 at 0.5: {shorten(row.name)}")
        _name_axes(panel, record, False, True)
    figure.colorbar(image, ax=panels, label="F1 (grey: no positive in test)", aspect=20, pad=0.02)
    return figure


def _order(record: Record) -> tuple[np.ndarray, np.ndarray]:
    """Speakers and classes, each from head to tail."""
    positives = record.training_positives
    speakers, classes = (np.argsort(-positives.sum(axis=a), kind="stable") for a in (1, 0))
    return speakers, classes


def _margin(record: Record) -> float:
    """Room for the upright class names, in inches."""
    return 0.2 + 0.06 * max(text_width(shorten(name)) for name in record.classes)


def _panel_height(record: Record) -> float:
    return 0.35 + 0.12 * np.clip(len(record.speakers), 8, _MOST_TICKS)


def _heat_map(
    panel: Axes, record: Record, values: np.ndarray, colours: str, top: float, form: str = ""
) -> AxesImage:
    """Speakers down and classes across, with lines between head, mid and tail."""
    values = values[np.ix_(*_order(record))]
    shades = mpl.colormaps[colours].with_extremes(bad="0.8")
    image = panel.imshow(values, shades, vmin=0, vmax=top, aspect="auto", interpolation="nearest")
    groups = frequency_groups(record.training_positives)
    for line, group_of in zip((panel.axhline, panel.axvline), groups, strict=True):
        for edge in np.bincount(group_of, minlength=len(GROUPS)).cumsum()[:-1]:
            line(edge - 0.5, color="black", linewidth=0.5)
    if form and values.size <= _MOST_NUMBERED_CELLS and values.shape[1] <= 10:
        for row, column in np.argwhere(~np.isnan(values)).tolist():
            text = form.format(values[row, column]).replace("0.", ".")
            colour = "white" if values[row, column] > 0.6 * top else "black"
            panel.text(column, row, text, ha="center", va="center", size=5.5, color=colour)
    panel.set(xticks=[], yticks=[])
    panel.tick_params(length=0)
    return image


def _name_axes(panel: Axes, record: Record, left: bool, bottom: bool) -> None:
    speakers, classes = _order(record)
    if left:
        panel.set_ylabel("Speaker, head to tail")
        if len(speakers) <= _MOST_TICKS:
            panel.set_yticks(range(len(speakers)), map(shorten, record.speakers[speakers]))
    if bottom and len(classes) <= _MOST_TICKS:
        panel.set_xticks(range(len(classes)), map(shorten, record.classes[classes]), rotation=90)
    elif bottom:
        panel.set_xlabel("Class, head to tail")
