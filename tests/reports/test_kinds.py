"""Runs with several kinds of question, cross-validated, from the corpus to the tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from madjax.errors import InputError
from madjax.files import read_json
from madjax.flags import load_config, override
from madjax.reports.parts import PARTS, protect_parts, write_part
from madjax.reports.rows import Row, of_kind, read_rows
from madjax.runs.trainer import train
from tests.support import corpus_parts, make_corpus

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PAGE = Path(__file__).parents[2] / "docs" / "learners.md"
EXAMPLE = PAGE.read_text("utf-8").split("```python")[1].split("```")[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Simulated: eight speakers in two groups, who are all on both sides of the stated split."""
    folder, (utterances, votes, arrays) = tmp_path_factory.mktemp("kinds"), corpus_parts()
    utterances = utterances.assign(
        group=utterances["speaker"],
        speaker=[f"p{n % 8}" for n in range(80)],
        conversation=[f"c{n // 4}" for n in range(80)],
        text=[f"<i>{n}" for n in range(80)],
    )
    loud = votes["labels"].str.contains("loud")
    votes["volume"] = np.where(loud ^ (votes.index % 8 == 0), "high", "low")
    votes["strain"] = 2 + 3 * loud + np.random.default_rng(0).integers(2, size=160)
    make_corpus(folder / "corpus", (utterances, votes, arrays))
    layout = 'labels = "labels,volume,strain"\nkind = {strain = "rating"}'
    (folder / "corpus" / "layout.toml").write_text(layout)
    (folder / "neighbours.py").write_text(EXAMPLE)
    for name, changes in {
        "near": {"folds": "4", "learner.count": "5"},
        "far": {"folds": "4", "learner.count": "45"},
        "fixed": {},
    }.items():
        changes |= {
            "targets": "vote",
            "name": name,
            "data": str(folder / "corpus"),
            "speaker_column": "group",
        }
        train(override(load_config(folder / "neighbours.py"), changes), folder / name)
    return folder


def test_a_run_knows_whom_its_models_had_met(folder):
    folds, fixed = (read_json(folder / name / "metrics.json") for name in ("near", "fixed"))
    assert folds["overlap"] == {
        "speakers": {"test": 8, "met": 0, "items": 0},
        "conversations": {"test": 20, "met": 20, "items": 80},
    }
    assert fixed["overlap"] == {
        "speakers": {"test": 8, "met": 8, "items": 16},
        "conversations": {"test": 4, "met": 0, "items": 0},
    }
    assert (folds["test"]["resampled"], fixed["test"]["resampled"]) == ("speakers", "items")
    page = (folder / "fixed" / "report.html").read_text("utf-8")
    assert "The model had met 8 of 8 speakers" in page and "&lt;i&gt;7" in page


def test_the_annotators_agreement_is_that_of_the_file(folder):
    votes = pd.read_csv(folder / "corpus" / "annotations.csv")
    a, b = (own.reset_index() for _, own in votes.groupby("annotator"))
    found = read_json(folder / "near" / "metrics.json")["test"]["questions"]
    assert found["volume"]["annotators"]["accuracy"] == approx((a.volume == b.volume).mean())
    assert found["strain"]["annotators"]["rmse"] ** 2 == approx(((a.strain - b.strain) ** 2).mean())
    assert found["strain"]["baseline"]["rmse"] == approx(((a.strain + b.strain) / 2).std(ddof=0))


def test_each_kind_gets_a_table_that_agrees_with_the_runs(folder, tmp_path):
    rows = [*read_rows([folder / "far", folder / "near"]), Row("other", [], "cannot learn ratings")]
    text = write_part("table2", rows, tmp_path) + write_part("ranking", rows, tmp_path)
    assert text.count("over the 8 test speakers") == text.count("pool the 4 folds") == 6
    assert "cannot learn ratings" in text
    far, near = (
        read_json(folder / n / "metrics.json")["test"]["questions"] for n in ("far", "near")
    )
    for ending, question, name in [
        ("", "labels", "f1_tuned"),
        ("_single_label", "volume", "unweighted_accuracy"),
        ("_rating", "strain", "rmse"),
    ]:
        line = pd.read_csv(tmp_path / f"table2{ending}.csv", index_col="method").loc["near"]
        own, gain = near[question], near[question][name] - far[question][name]
        expected = own[name], gain, own["folds"]["mean"][name], own["folds"]["sd"][name]
        found = [line[name + end] for end in ("", "_gain", "_folds", "_folds_sd")]
        assert found == approx(expected, abs=1e-5)
        assert line[f"{name}_gain_low"] <= line[f"{name}_gain"] <= line[f"{name}_gain_high"]
        ranking = pd.read_csv(tmp_path / f"ranking{ending}.csv")
        assert ranking["behind"][1] == approx(abs(gain), abs=1e-5)
    assert ranking["method"].tolist() == ["near", "far"]


def test_ratings_alone_get_the_usual_files_and_no_figures(folder, tmp_path):
    rows = of_kind(read_rows([folder / "near", folder / "far"]), "rating")
    for part in (*PARTS, "ablation"):
        write_part(part, rows, tmp_path)
    stems = {path.stem for path in tmp_path.glob("[!.]*")}
    assert stems == {"table2", "table3", "ranking", "ablation"}
    methods = pd.read_csv(tmp_path / "table2.csv")["method"].tolist()
    assert methods == ["near", "far", "The training mean", "One annotator"]


def test_rows_of_other_kinds_or_without_runs_are_refused(folder, tmp_path):
    near, far = read_rows([folder / "near", folder / "far"])
    with pytest.raises(InputError, match="reads the answers as rating, and"):
        write_part("table2", [near, *of_kind([far], "rating")], tmp_path)
    with pytest.raises(InputError, match="no row has a run to report: other needs video"):
        write_part("table2", [Row("other", [], "needs video")], tmp_path)


def test_a_report_replaces_its_own_files_and_no_others(folder, tmp_path):
    rows = read_rows([folder / "fixed"])
    for name in ("ranking.csv", "table3.csv", "table3.md", "table3.tex"):
        (tmp_path / name).write_text("before")
    with pytest.raises(InputError, match=r"ranking\.csv: the results would overwrite it"):
        protect_parts(PARTS, tmp_path)
    with pytest.raises(InputError, match="would overwrite it"):
        write_part("ranking", rows, tmp_path)
    # A whole set with no list of writers is from a release that kept none.
    write_part("table3", rows, tmp_path)
    assert (
        (tmp_path / "table3.md").read_text() != (tmp_path / "ranking.csv").read_text() == "before"
    )
