"""Test scores as text for a terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from madjax.evaluation.answers import SCORES
from madjax.questions import MULTI_LABEL


def side_by_side(tests: Mapping[str, Mapping[str, Any]]) -> str:
    """A column for each named `test` entry of metrics.json. All are of one corpus."""
    first, blocks = next(iter(tests.values())), []
    for name, own in first["questions"].items():
        if own["kind"] != MULTI_LABEL:
            entries = {run: test["questions"][name] for run, test in tests.items()}
            entries[own["baseline"]["answer"].capitalize()] = own["baseline"]
            if own["annotators"]["items"]:
                entries["One annotator"] = own["annotators"]
            columns = {
                head: {score.title: entry.get(key) for key, score in SCORES.items() if key in own}
                for head, entry in entries.items()
            }
            blocks.append(f"{name!r} on {own['items']:,} held-out items\n{_text(columns)}")
    if len(blocks) < len(first["questions"]):
        columns = {run: _multi_label(test) for run, test in tests.items()}
        blocks.append(f"Speaker-by-class F1 on test\n{_text(columns)}\n{context(first)}")
    return "\n\n".join(blocks)


def _multi_label(test: Mapping[str, Any]) -> dict[str, float | None]:
    return {
        "F1 at 0.5": test["f1"],
        **{
            f"  {group} {noun}": value
            for axis, noun in (("class", "classes"), ("speaker", "speakers"))
            for group, value in test[f"by_{axis}"].items()
        },
        "F1 at tuned thresholds": test["f1_tuned"],
        "Mean average precision": test["map"],
        "Labels given at 0.5": test["predicted_positive_rate"],
    }


def _text(columns: Mapping[str, Mapping[str, float | None]]) -> str:
    table = pd.DataFrame(dict(columns), dtype=float)
    return table.to_string(float_format="{:.3f}".format, na_rep="-")


def context(test: Mapping[str, Any]) -> str:
    """What every table of scores must be read against."""
    if not test["cells"]:
        return "No test item has any label, so there is nothing to score."
    return (
        f"Giving every label scores {test['f1_always_yes']:.3f}; {test['label_rate']:.3f} of "
        f"labels are positive. {test['cells']:,} cells are scored, and {test['cells_left_out']:,} "
        "left out for having no positive."
    )
