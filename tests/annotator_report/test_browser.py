"""Opens the report in Chromium, and measures what is drawn."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from madjax.aggregation import aggregate
from madjax.answers.labels import join_labels
from madjax.reports.annotators import render_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAMES = ["<script>alert(1)</script>", "=1+1", "../x", "a_b%", "喜び", "</svg><img src=x>"]
# Added to a copy of the page, which has no script of its own.
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const box = element => element.getBoundingClientRect();
const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const inside = (a, b) =>
  a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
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
</script>"""


def measure(page, folder):
    (folder / "report.html").write_text(page.replace("</body>", PROBE), encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync window-size=1300,900 dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    line = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'own'}"]
    line.append((folder / "report.html").as_uri())
    dom = subprocess.run(line, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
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
    seen = measure(render_report(aggregate(frame, "vote"), NAMES[0], speakers), tmp_path)

    assert all(name in seen["text"] for name in NAMES)
    assert f"10,000 votes on 2,000 items by {annotators} annotators" in seen["text"]
    assert (seen["dots"], seen["named"]) == (2 * annotators, 10 if annotators == 5 else 0)
    assert (seen["foreign"], seen["overlaps"], seen["too_wide"]) == (0, 0, 0)
    assert seen["height"] < 5000
