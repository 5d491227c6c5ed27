"""The numbers behind the square plots. Positions run from 0 to 1."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from madjax.errors import counted
from madjax.evaluation.classes import ClassAnswers
from madjax.evaluation.decisions import Z
from madjax.evaluation.metrics import calibration_bins
from madjax.evaluation.ratings import RatingAnswers
from madjax.pages.names import shorten

_DOTS, _FEW = 1000, 10


class Axis(NamedTuple):
    title: str
    ends: tuple[float, float]
    marks: list[str]  # evenly spaced, from one end to the other

    def at(self, values: np.ndarray) -> np.ndarray:
        return (values - self.ends[0]) / (self.ends[1] - self.ends[0])


class Plot(NamedTuple):
    title: str
    note: str
    x: Axis
    y: Axis
    dots: list[tuple[float, float, float, str]]  # position, radius, and a name to show on pointing
    diagonal: bool = False
    line: Sequence[tuple[float, float]] = ()
    bars: Sequence[float] = ()


def axis(title: str, values: Sequence[float] | np.ndarray) -> Axis:
    """Between round numbers."""
    least, most = float(np.min(values)), float(np.max(values))
    width = most - least or abs(most) or 1.0
    steps = 10 ** np.floor(np.log10(width / 5)) * np.array([1, 2, 5, 10])
    step = float(steps[width / steps <= 6][0])
    first = int(np.floor(least / step + 1e-6))
    last = max(int(np.ceil(most / step - 1e-6)), first + 1)
    marks = [f"{n * step:,.10g}" for n in range(first, last + 1)]
    return Axis(title, (first * step, last * step), marks)


def reliability(answers: ClassAnswers) -> Plot:
    counts, stated, true = calibration_bins(*answers.claims())
    dots = [
        (x / n, y / n, 4.0 if n >= _FEW else 2.0, f"{y:,.0f} of {n:,.0f}")
        for n, x, y in zip(counts, stated, true, strict=True)
        if n
    ]
    what = "answers" if answers.single else "probabilities"
    return Plot(
        "Calibration",
        f"On the diagonal, probabilities mean what they say. Bars show the share of all {what} "
        f"in each tenth, and small dots rest on fewer than {_FEW}.",
        axis("Probability of the answer given" if answers.single else "Probability", [0, 1]),
        axis("Share that is right" if answers.single else "Share with the label", [0, 1]),
        dots,
        diagonal=True,
        line=[(x / n, y / n) for n, x, y in zip(counts, stated, true, strict=True) if n >= _FEW],
        bars=(counts / max(counts.sum(), 1)).tolist(),
    )


def estimates(answers: RatingAnswers) -> Plot:
    known = np.flatnonzero(answers.known)
    shown = np.random.default_rng(0).permutation(known)[:_DOTS]
    x, y = answers.estimate[shown], answers.truth[shown]
    scale = axis("Estimate", np.r_[x, y])
    dots = [(a, b, 2.2, "") for a, b in zip(scale.at(x), scale.at(y), strict=True)]
    note = "A dot is an item" + f"; {_DOTS:,} are drawn at random" * (len(known) > _DOTS) + "."
    return Plot("Ratings and estimates", note, scale, scale._replace(title="Rating"), dots, True)


def interval_coverage(answers: RatingAnswers) -> Plot:
    error = np.abs(answers.truth - answers.estimate)[answers.known]
    # The end of the scale may cut one side short.
    reach = np.maximum(answers.high - answers.estimate, answers.estimate - answers.low)
    deviation = reach[answers.known] / Z
    dots = []
    for level in (*np.arange(1, 10) / 10, 0.95):
        held = float(np.mean(error <= deviation * NormalDist().inv_cdf((1 + level) / 2)))
        dots.append((level, held, 4.0, f"{level:.0%} intervals hold {held:.1%}"))
    return Plot(
        "Calibration",
        "On the diagonal, an interval of each level holds the rating as often as it says.",
        axis("Level of the interval", [0, 1]),
        axis("Share of ratings within it", [0, 1]),
        dots,
        diagonal=True,
        line=[dot[:2] for dot in dots],
    )


def against_size(noun: str, scale: Axis, scores: dict[str, tuple[int, float]]) -> Plot:
    """From each class's or speaker's number of items, and its score."""
    names = sorted(scores, key=lambda name: -scores[name][0])[:_DOTS]
    sizes, values = np.array([scores[name] for name in names]).T
    powers = max(int(np.ceil(np.log10(sizes.max()))), 1)
    x = Axis("Test items", (0, powers), [f"{10**n:,}" for n in range(powers + 1)])
    places = x.at(np.log10(sizes)), scale.at(values), names
    dots = [(a, b, 3.0, shorten(name)) for a, b, name in zip(*places, strict=True)]
    note = f"A dot is a {noun}; point at one for its name."
    note += f" The largest {len(names):,} are drawn." * (len(names) < len(scores))
    return Plot(f"{scale.title} of {counted(len(scores), noun)}", note, x, scale, dots)
