"""A learner from outside the package, as the docs give it."""

from pathlib import Path

import pandas as pd
import pytest

from madjax.errors import InputError
from madjax.files import read_json
from madjax.flags import load_config, override
from madjax.runs import identity
from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from tests.support import command, make_corpus, refusal

PAGE = Path(__file__).parents[2] / "docs" / "learners.md"
EXAMPLE = PAGE.read_text("utf-8").split("```python")[1].split("```")[0]


def config_in(folder, source=EXAMPLE):
    (folder / "neighbours.py").write_text(source)
    changes = {"data": str(folder / "corpus"), "learner.count": "5"}
    return override(load_config(folder / "neighbours.py"), changes)


@pytest.fixture
def run(tmp_path):
    make_corpus(tmp_path / "corpus")
    return train(config_in(tmp_path), tmp_path / "run")


def test_it_trains_and_predicts_but_is_never_loaded_by_a_run(run, tmp_path):
    assert read_json(run / "metrics.json")["test"]["map"] > 0.75
    assert read_json(run / "model.json")["sizes"] == {"count": 5}
    with pytest.raises(InputError, match="a learner of your own; give its config"):
        predict(run, tmp_path / "corpus")
    line = "predict", "run", "corpus", "--config=neighbours.py"
    assert command(*line, "--out=out", cwd=tmp_path).returncode == 0
    found, expected = (pd.read_csv(f / "labels.csv") for f in (tmp_path / "out", run / "held_out"))
    assert found[64:].fillna("").to_numpy().tolist() == expected.fillna("").to_numpy().tolist()
    assert "is from train" in refusal(command(*line, "--out=run/held_out", cwd=tmp_path))


def test_an_edited_helper_or_another_madjax_makes_another_run(run, tmp_path, monkeypatch):
    assert train(config_in(tmp_path), run) == run
    with pytest.raises(InputError, match="a file with your own functions has changed"):
        train(config_in(tmp_path, EXAMPLE.replace(".mean(axis=0)", ".max(axis=0)")), run)
    monkeypatch.setattr(identity, "_package_digest", lambda: "later")
    with pytest.raises(InputError, match="another version of madjax"):
        train(config_in(tmp_path), run)
