"""Opens the report in Chromium, and measures what is drawn."""

import numpy as np
import pandas as pd
import pytest

from madjax.aggregation import aggregate
from madjax.answers.labels import join_labels
from madjax.reports.annotators import render_report
from tests.browser import NAMES, measure, needs_chromium

PROBE = """
const texts = all(".scatter text").map(box), dots = all(".scatter circle");
document.body.textContent = JSON.stringify({
  text: document.body.innerText,
  foreign: all("script, img, link, iframe").length - 1,
  dots: dots.filter(dot => box(dot).width > 4 && inside(box(dot), box(dot.closest("svg")))).length,
  named: all(".scatter .name").length,
  overlaps: texts.filter(a => texts.some(b => a !== b && overlap(a, b))).length,
  too_wide: all("html, .wide").filter(part => part.scrollWidth > part.clientWidth).length,
  height: document.documentElement.scrollHeight,
});
"""


@needs_chromium
@pytest.mark.parametrize("annotators", [5, 500])
def test_the_page_fits_its_window_and_shows_names_as_text(tmp_path, annotators):
    random = np.random.default_rng(0)
    vote = np.arange(10_000)
    chosen = (random.random((2000, 6)) < 0.3)[vote // 5] ^ (random.random((10_000, 6)) < 0.1)
    who = np.array([*NAMES, *(f"worker {n}" for n in range(500))])[vote % annotators]
    frame = pd.DataFrame(
        {"item": vote // 5, "annotator": who, "labels": join_labels(chosen, NAMES)}
    )
    speakers = pd.Series(np.resize(NAMES, 2000))
    seen = measure(render_report(aggregate(frame, "vote"), NAMES[0], speakers), PROBE, tmp_path)

    assert all(name in seen["text"] for name in NAMES)
    assert f"10,000 votes on 2,000 items by {annotators} annotators" in seen["text"]
    assert (seen["dots"], seen["named"]) == (2 * annotators, 10 if annotators == 5 else 0)
    assert (seen["foreign"], seen["overlaps"], seen["too_wide"]) == (0, 0, 0)
    assert seen["height"] < 6000
