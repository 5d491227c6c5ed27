"""Test scores as text for a terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def side_by_side(tests: Mapping[str, Mapping[str, Any]]) -> str:
    """A column for each named `test` entry of metrics.json. All are of one corpus."""
    columns = {
        name: {
            "F1 at 0.5": test["f1"],
            **{
                f"  {group} {noun}": value
                for axis, noun in (("class", "classes"), ("speaker", "speakers"))
                for group, value in test[f"by_{axis}"].items()
            },
            "F1 at tuned thresholds": test["f1_tuned"],
            "Mean average precision": test["map"],
            "Says yes at 0.5": test["predicted_positive_rate"],
        }
        for name, test in tests.items()
    }
    table = pd.DataFrame(columns, dtype=float).to_string(float_format="{:.3f}".format, na_rep="-")
    return f"Speaker-by-class F1 on test\n{table}\n{context(next(iter(tests.values())))}"


def context(test: Mapping[str, Any]) -> str:
    """What every table of scores must be read against."""
    if not test["cells"]:
        return "No test item has any label, so there is nothing to score."
    return (
        f"Always saying yes scores {test['f1_always_yes']:.3f}; {test['label_rate']:.3f} of "
        f"labels are positive. {test['cells']:,} cells are scored, and {test['cells_left_out']:,} "
        "left out for having no positive."
    )
