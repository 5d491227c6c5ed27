import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from madjax.errors import InputError
from madjax.experiments.ablation import VARIANTS
from madjax.reports.attention import modality_attention
from madjax.reports.figures import annotator_figure, frequency_figure
from madjax.reports.formats import Table, latex, markdown
from madjax.reports.parts import PARTS
from madjax.reports.rows import read_rows
from madjax.reports.scores import score_table
from madjax.runs.inputs import load_corpus
from madjax.runs.sweep import sweep
from tests.support import command, corpus_parts, make_corpus, tiny, tiny_flags

METHODS_PAGE = Path(__file__).parents[2] / "docs" / "methods.md"
OWN_METHOD = METHODS_PAGE.read_text("utf-8").split("```python")[1].split("```")[0]
QUICK = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}  # Compiling is nearly all the work.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A corpus without video, and the whole of `make tables` on it with one more row."""
    folder = tmp_path_factory.mktemp("tables")
    utterances, annotations, arrays = corpus_parts()
    annotations["labels"] = annotations["labels"].str.replace("odd", "$a_b%")
    make_corpus(folder / "corpus", (utterances, annotations, {"speech": arrays["speech"]}))
    (folder / "mine.py").write_text(OWN_METHOD)
    flags = ["--out=.", "--seeds=2", "--also=mine.py", *tiny_flags("corpus")]
    result = command("experiments.tables", *PARTS, *flags, cwd=folder, **QUICK)
    assert result.returncode == 0, result.stderr
    return folder


def runs(folder, name):
    return sorted(folder.glob(f"runs/{name}-seed*"))


def test_table_2_has_every_row_and_agrees_with_the_runs(folder):
    table = pd.read_csv(folder / "table2.csv", index_col="method")
    names = ["ERM", "MAD-LM", "MAD-GP", "Heavy positives", "Always yes"]
    assert list(table.index[[0, 16, 26, 27, 28]]) == names
    assert list(table["note"].dropna().index) == ["PoE (video-only)", "LM (video-only)"]
    assert table["f1"].notna().sum() == 26 + 1 + 4

    def mean(name, key):
        metrics = [json.loads((run / "metrics.json").read_text()) for run in runs(folder, name)]
        return pd.json_normalize(metrics)[f"test.{key}"].mean()

    row = table.loc["MAD-LM"]
    for column in ("f1", "f1_tuned", "map", "predicted_positive_rate"):
        assert row[column] == pytest.approx(mean("mad-lm", column), abs=1e-5)
    assert row["class_tail"] == pytest.approx(mean("mad-lm", "by_class.tail"), abs=1e-5)
    assert row["f1_gain"] == pytest.approx(mean("mad-lm", "f1") - mean("erm", "f1"), abs=1e-5)
    assert row["f1_gain_low"] < row["f1_gain"] < row["f1_gain_high"]
    assert table.loc["Always yes", "f1"] == pytest.approx(mean("erm", "f1_always_yes"), abs=1e-5)


def test_every_method_trains_differently(folder):
    scores = [path.read_bytes() for path in folder.glob("runs/*/scores.csv")]
    # Logistic regression draws no random numbers.
    assert len(set(scores)) + 1 == len(scores) == 2 * 26


def test_the_ranking_is_by_tuned_f1_and_against_its_first_row(folder):
    ranking = pd.read_csv(folder / "ranking.csv", index_col="method")
    table = pd.read_csv(folder / "table2.csv", index_col="method").loc[ranking.index]
    assert len(ranking) == 26
    assert ranking["f1_tuned"].is_monotonic_decreasing
    assert ranking["f1_tuned"].tolist() == table["f1_tuned"].tolist()
    lead = ranking["f1_tuned"].iloc[0] - ranking["f1_tuned"]
    np.testing.assert_allclose(ranking["behind"][1:], lead[1:], atol=1e-5)


def test_each_part_of_the_ablation_gets_a_row(folder):
    flags = ["--out=ablation", "--seeds=1", "--config.data=corpus"]
    assert command("experiments.ablation", *flags, cwd=folder).returncode == 0
    table = pd.read_csv(folder / "ablation" / "ablation.csv", index_col="method")
    assert set(table.index) == {*VARIANTS, "Thresholds tuned on val"}
    assert table.loc["No speakers", "ece"] != table.loc["MAD-GP", "ece"]


def test_bias_models_are_shared(folder):
    assert len(list(folder.glob("bias_models/*/*"))) == 2 * 4


def test_a_sweep_redoes_only_what_is_unfinished_or_changed(folder, tmp_path, caplog):
    for run in runs(folder, "erm"):
        shutil.copytree(run, tmp_path / "runs" / run.name)
    (runs(tmp_path, "erm")[1] / "metrics.json").unlink()
    configs = [tiny("erm", folder / "corpus"), tiny("erm", folder / "corpus", epochs=1)]
    with caplog.at_level("INFO", "madjax"):
        swept = sweep(load_corpus(configs[0]), configs, 2, tmp_path)
    assert "1 of 4 runs are already finished" in caplog.text
    assert swept[0].runs == [tmp_path / "runs" / run.name for run in runs(folder, "erm")]
    rows = read_rows([run for row in swept for run in row.runs])
    assert [(row.name, len(row.runs)) for row in rows] == [(f"ERM (epochs={n})", 2) for n in (2, 1)]


def test_report_writes_every_file_from_run_folders_alone(folder, tmp_path):
    result = command("report", *runs(folder, "mad-lm"), *runs(folder, "erm"), f"--out={tmp_path}")
    assert "Gains are over ERM" in result.stdout
    tables = {
        f"{t}.{kind}" for t in ("table2", "table3", "ranking") for kind in ("csv", "md", "tex")
    }
    figures = {f"figure{n}.{kind}" for n in (1, 3) for kind in ("pdf", "png")}
    assert {path.name for path in tmp_path.glob("[!.]*")} == tables | figures


def test_runs_scored_on_other_labels_are_not_compared(folder):
    erm, other = read_rows(runs(folder, "erm") + runs(folder, "rw"))
    run = other.runs[0]
    record = run.record._replace(truth=~run.record.truth)
    other.runs[0] = run._replace(record=record, identity=run.identity | {"data": "other"})
    with pytest.raises(InputError, match="scored on different truth"):
        score_table([erm, other])


def test_always_yes_stays_so_for_a_class_that_val_lacks(folder):
    (row,) = read_rows(runs(folder, "erm")[:1])
    record = row.runs[0].record
    record.truth[record.split == "val", 0] = False
    control = score_table([row]).values.iloc[1]
    assert (control["method"], control["f1_tuned"]) == ("Always yes", control["f1"])


def test_figures_show_the_training_votes_and_counts(folder):
    (row,) = read_rows(runs(folder, "erm"))
    a, b = (axes.images[0].get_array() for axes in annotator_figure(row.runs[0].record).axes[:2])
    # From head to tail: speaker s0 first, and first the class that annotator b gives only to s0.
    assert (b - a).tolist() == [[1, 0, 0], [0, 0, 0]]
    assert frequency_figure([row]).axes[0].images[0].get_array()[:, 0].tolist() == [24, 0]


def test_attention_joins_the_video_streams_and_weighs_utterances_alike(folder):
    sums = [[[2, 1, 1], [0, 1, 0], [1, 0, 0]], [[1, 0, 0], [0, 0, 0], [0, 0, 0]]]
    record = (
        read_rows(runs(folder, "erm"))[0]
        .runs[0]
        .record._replace(
            streams=np.array(["speech", "video", "listener_video"]),
            split=np.array(["test", "test"]),
            attention=np.array(sums, float),
        )
    )
    assert modality_attention(record).to_numpy().tolist() == [[0.75, 0.25], [0.5, 0.5]]


def test_names_stay_text():
    table = Table(pd.DataFrame(), pd.DataFrame({"Method": [r"a_b% <i>|\input{x}"]}), "")
    assert r"a\_b% \<i\>\|\\input{x}" in markdown(table)
    assert r"a\_b\%" in latex(table)
    assert r"\input" not in latex(table)
