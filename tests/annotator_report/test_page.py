import html
import re

import numpy as np
import pandas as pd

from madjax.aggregation import aggregate
from madjax.reports.annotators import panels, render_report
from tests.aggregation.simulated import frame_of, simulate


def test_the_report_is_self_contained_and_keeps_text_as_text():
    text = '<script>"喜び"&</script>'
    frame = frame_of((text, text, f"{text}|b"), (text, "c", "b"), ("v", "c", ""))
    page = render_report(aggregate(frame, "vote"), text, pd.Series([text, "s"]))
    assert not re.search(r"<script|src=|href=|url\(|\bnan\b", page)
    assert text in html.unescape(page)


def test_the_report_opens_with_trust_flags_and_what_to_relabel():
    frame = simulate("single", per_item=8)[0]
    frame.loc[frame["annotator"] == 0, "labels"] = "c00"
    page = render_report(aggregate(frame), "votes")
    opening = re.findall("<p>(.*)</p>", page[: page.index("<ul>")])
    wanted = ["alpha is 0.", "of the 60 labels", "0 (constant)", "review.csv"]
    assert all(part in line for part, line in zip(wanted, opening, strict=True))


def test_heatmaps_by_hand():
    frame = frame_of(("u", "a", "x|y"), ("v", "a", "x"), ("w", "a", ""), ("u", "b", "x"))
    result, classes = aggregate(frame, "vote").parts[0], np.arange(2)
    together = panels.co_occurrence(result, classes).values
    np.testing.assert_allclose(together, [[np.nan, 1 / 3], [1, np.nan]])
    of_x, _ = panels.who_gives_what(result, classes, pd.Series(["s", "t", "t"]))
    np.testing.assert_allclose(of_x.values, [[1, 0.5], [1, np.nan]])
    single = aggregate(frame_of(("u", "a", "x"), ("u", "b", "x"), ("u", "c", "y")), "vote")
    np.testing.assert_allclose(
        panels.co_occurrence(single.parts[0], classes).values, [[0.5, 0.5], [1, 0]]
    )


def test_the_report_stays_small_with_many_annotators_and_classes():
    frame = simulate("multi", items=1500, annotators=3000, classes=50)[0]
    page = render_report(aggregate(frame, "vote"), "big", pd.Series(range(1500)))
    assert len(page) < 1_000_000
