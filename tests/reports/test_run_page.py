"""A run's report.html, from simulated answers."""

import numpy as np
import pandas as pd
import pytest

from madjax.evaluation.scoring import score
from madjax.pages.run import render_run
from madjax.pages.run.doubts import doubts
from tests.browser import NAMES, measure, needs_chromium
from tests.evaluation.simulated import simulated

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PROBE = """
const texts = all(".plot text").map(box), marks = all("svg circle, .strip path");
const framed = mark => inside(box(mark), box(mark.closest("svg")));
document.body.textContent = JSON.stringify({
  text: document.body.innerText,
  foreign: all("script, img, link, iframe").length - 1,
  marks: marks.length,
  astray: marks.filter(mark => !framed(mark)).length,
  overlaps: texts.filter(a => texts.some(b => a !== b && overlap(a, b))).length,
  too_wide: all("html, .wide").filter(part => part.scrollWidth > part.clientWidth).length,
  height: document.documentElement.scrollHeight,
});
"""


def metrics_of(record, **changes):
    methods = dict(zip((q.name for q in record.asked), record.aggregators.tolist(), strict=True))
    overlap = {"speakers": {"test": 9, "met": 0, "items": 0}, "conversations": None}
    about = {"targets": methods, "eval_targets": methods, "repeated_items": [], "overlap": overlap}
    return score(record) | about | changes


def page_of(record, **columns):
    config = {"name": NAMES[0], "data": "/home/someone/talks", "seed": 0, "folds": NAMES[5]}
    utterances = pd.DataFrame({"item": record.items} | columns)
    return render_run(record, metrics_of(record), config, utterances)


def hostile(classes, speakers):
    names, people = (
        [*NAMES, *(f"the {noun} with the long name {n}" for n in range(count - len(NAMES)))]
        for noun, count in (("class", classes), ("speaker", speakers))
    )
    count = max(3 * speakers, 300)
    record, _ = simulated(count, names, people, fold=np.resize(NAMES, count))
    columns = {
        "speaker": record.speakers[record.speaker],
        "audio": NAMES[5],
        "start": "1:30.5",
        "end": "1:32",
        "text": " ".join(NAMES) * 20,
    }
    return page_of(record, **columns)


@needs_chromium
@pytest.mark.parametrize(("classes", "speakers"), [(6, 6), (200, 1000)])
def test_the_page_fits_its_window_and_shows_names_as_text(tmp_path, classes, speakers):
    page = hostile(classes, speakers)
    seen = measure(page, PROBE, tmp_path)
    assert all(name in seen["text"] for name in [*NAMES, "1:30.5 to 1:32", "Confusion matrix"])
    assert [seen[key] for key in ("foreign", "astray", "overlaps", "too_wide")] == [0, 0, 0, 0]
    assert seen["marks"] > 3 * speakers and "someone" not in page
    assert seen["height"] < 3 * 3600 and len(page) < 600_000


def test_the_worst_errors_are_the_surest_and_carry_their_own_text():
    record, _ = simulated()
    record = record.of_kind("single-label")
    wrong = (record.logits > 0) & ~record.truth
    order = np.argsort(-(wrong * record.probabilities).max(axis=1))
    page = page_of(record, text=[f"words {n}." for n in range(120)])
    assert page.index(f"words {order[0]}.") < page.index(f"words {order[1]}.")
    right = ((record.logits > 0) == record.truth).all(axis=1)
    assert not any(f"words {n}." in page for n in np.flatnonzero(right))


def heads(record, **changes):
    return [short for short, _ in doubts(metrics_of(record, **changes))]


def test_a_sound_study_raises_no_doubt_and_each_fault_raises_its_own():
    record, _ = simulated(600, speakers="stuvwxyz")
    assert heads(record) == []
    shared = {"test": 3, "met": 2, "items": 80}
    assert heads(record, overlap={"speakers": shared, "conversations": shared}) == [
        "Speakers are on both sides of the split",
        "Conversations are on both sides of the split",
        "Few speakers",
    ]
    assert heads(record, repeated_items=["7"]) == ["Repeated items"]
    assert heads(record._replace(votes=0 * record.votes + 1)) == [
        "Unchecked labels for 'ticks', 'choice', 'level'"
    ]
    noisy = record._replace(rating_votes=record.rating_votes * [1, 30])
    assert heads(noisy) == ["Annotators agree little for 'level'"]
    alone, _ = simulated(600, speakers=list(map(str, range(600))))
    assert heads(alone) == ["Speaker-by-class F1 misleads here for 'ticks'"]
    guessing = simulated(600, speakers="stuvwxyz", seed=1)[0]
    fields = ("logits", "probabilities", "ratings")
    found = heads(record._replace(**{name: getattr(guessing, name) for name in fields}))
    assert {"No better than always yes for 'ticks'", "Narrow intervals for 'level'"} <= set(found)
    assert "No better than the training mean for 'level'" in found
    assert any("better than the commonest class" in head for head in found)
    assert any(head.startswith("Poor calibration") for head in found)
    assert any(head.startswith("Classes too rare") for head in heads(record.rows(np.arange(20))))


@pytest.mark.parametrize("count", [1, 2, 40])
@pytest.mark.parametrize("fault", ["no labels", "unanswered", "constant"])
def test_a_test_part_with_next_to_nothing_still_gets_a_page(count, fault):
    record, _ = simulated(count, fold=np.resize(["1", "2"], count))
    record = record._replace(truth=record.truth & False, rating_truth=0 * record.rating_truth)
    if fault == "unanswered":
        record = record._replace(answered=record.truth, rating_truth=record.rating_truth * np.nan)
    if fault == "constant":
        record = record._replace(ratings=0 * record.ratings, logits=0 * record.logits - 1)
    page = page_of(record)
    assert "Nothing to score" in page and "nan" not in page.replace("anno", "")
