import html
import re

import numpy as np
import pandas as pd
import pytest

from madjax.aggregation import aggregate
from madjax.reports.annotators import rating_panels, render_report
from tests.aggregation.test_ratings import simulate
from tests.annotator_report.test_browser import PROBE
from tests.browser import NAMES, measure, needs_chromium


def test_a_rater_who_favours_one_speaker_is_marked_and_a_wide_one_is_not():
    frame, truth, _ = simulate(raters=5, stepped=False)
    speakers = pd.Series(truth.argsort().argsort() // 100)  # from the lowest rated to the highest
    frame.loc[frame["annotator"] == 1, "labels"] *= 1.6
    frame["labels"] += 0.6 * ((frame["annotator"] == 0) & (frame["item"].map(speakers) == 2))
    found = rating_panels.bias_by_speaker(aggregate(frame, kind="rating").parts[0], speakers)
    assert found.values[0, 2] - found.values[0, [1, 3]].mean() == pytest.approx(0.6, abs=0.25)
    assert found.marked[0, 2] and not found.marked[1].any()


@pytest.mark.parametrize(
    "rows", [[(0, 0, 3)], [(0, 0, 3), (0, 1, 3)], [(0, 0, 1), (1, 1, 2)], [(0, 0, 1), (0, 1, 2.5)]]
)
def test_the_smallest_files_make_a_page(rows):
    result = aggregate(pd.DataFrame(rows, columns=["item", "annotator", "labels"]), kind="rating")
    page = render_report(result, "few", pd.Series(["s"] * len(result.ratings)))
    assert "Items most worth another rating" in page and not re.search(r"\b(nan|inf)\b", page)


@needs_chromium
def test_the_page_fits_its_window_and_shows_names_as_text(tmp_path):
    frame, _, _ = simulate(raters=6)
    frame["annotator"] = np.take(NAMES, frame["annotator"])
    speakers = pd.Series([f"{NAMES[n % 6]}{n % 40}" for n in range(600)])
    seen = measure(render_report(aggregate(frame, kind="rating"), "x", speakers), PROBE, tmp_path)
    assert all(name[:19] in html.unescape(seen["text"]) for name in NAMES)
    assert (seen["dots"], seen["named"]) == (12, 12)
    assert (seen["foreign"], seen["overlaps"], seen["too_wide"]) == (0, 0, 0)
