"""What an earlier release stored still opens. The fixtures are simulated, and never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from madjax.errors import InputError
from madjax.files import read_json
from madjax.reports.rows import read_rows
from madjax.reports.scores import score_table
from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from tests.support import raw_scores, tiny

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format_*"))
SETTINGS = {"model.width": 4, "model.hidden": 4, "batch_size": 4}


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_each_stored_run_predicts_and_reports_as_it_did(stored):
    for run in [stored / "run", *stored.glob("run_*")]:
        predicted = stored / run.name.replace("run", "predicted")
        expected = pd.read_csv(predicted / "probabilities.csv", index_col="item")
        found = predict(run, stored / "corpus")
        np.testing.assert_allclose(found.probabilities, expected, atol=1e-4)
        assert (found.shares is None) != (predicted / "shares.csv").exists()
        test = pd.read_json(run / "metrics.json")["test"]
        reported = score_table(read_rows([run])).values.iloc[0]
        for name in ("f1", "f1_tuned"):
            assert reported[name] == pytest.approx(test[name])


def test_a_stored_checkpoint_resumes_to_the_same_scores(stored, caplog):
    run = stored / "run"
    expected = raw_scores(run)
    (run / "metrics.json").unlink()
    shutil.rmtree(run / "checkpoints" / "4")
    with caplog.at_level("INFO", "madjax"):
        train(tiny("mad_lm", stored / "corpus", **SETTINGS), run)
    assert "Resuming from step 2" in caplog.text
    np.testing.assert_allclose(raw_scores(run), expected, atol=1e-3)
    assert "begun_with" in read_json(run / "run.json")


def test_a_finished_run_of_an_earlier_release_is_not_passed_off_as_new(stored):
    before = (stored / "run" / "metrics.json").read_bytes()
    with pytest.raises(InputError, match=r"\(another version of madjax made it\)"):
        train(tiny("mad_lm", stored / "corpus", **SETTINGS), stored / "run")
    assert (stored / "run" / "metrics.json").read_bytes() == before
