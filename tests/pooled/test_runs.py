"""The recommended config, from a corpus to predictions."""

import json

import numpy as np
import pandas as pd
import pytest

from madjax.errors import InputError
from madjax.pooled import mad_gp
from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from tests.support import corpus_parts, experiment, make_corpus


def run_on(folder, parts, **changes):
    corpus = make_corpus(folder / "corpus", parts)
    return train(experiment("best", data=str(corpus), **changes), folder / "run")


def scores(run):
    return pd.read_csv(run / "scores.csv", dtype={"item": str}, index_col="item").iloc[:, 1:]


def voiced_parts():
    """Speakers can be told apart by their video, and talk in conversations of ten."""
    utterances, annotations, arrays = corpus_parts((96, 32, 32))
    utterances["conversation"] = (np.arange(160) // 10).astype(str)
    for item, speaker in zip(utterances["item"], utterances["speaker"], strict=True):
        arrays["video"][item][:, 0] += 12 * (speaker == "s0")
    return utterances, annotations, arrays


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_on(tmp_path_factory.mktemp("best"), voiced_parts())


def test_it_learns_the_evidence_and_the_bias_towards_a_speaker(run):
    test = json.loads((run / "metrics.json").read_text())["test"]
    assert test["f1"] == test["f1_tuned"] > 0.9
    assert test["map"] > 0.97


def test_predict_needs_no_speakers_or_votes(run, tmp_path):
    utterances, annotations, arrays = voiced_parts()
    blind = utterances[["item", "conversation"]].iloc[::-1]
    corpus = make_corpus(tmp_path, (blind, annotations, arrays))
    (corpus / "annotations.csv").unlink()
    said = scores(run) > 0.5
    found = predict(run, corpus).labels[said.index]
    assert found.tolist() == ["|".join(said.columns[row]) for row in said.to_numpy()]


def test_held_out_votes_and_speakers_do_not_reach_the_model(run, tmp_path):
    utterances, annotations, arrays = voiced_parts()
    utterances.loc[utterances["split"] == "test", "speaker"] = "someone"
    annotations.loc[annotations["item"] >= "096", "labels"] = "loud"
    other = run_on(tmp_path, (utterances, annotations, arrays))
    pd.testing.assert_frame_equal(scores(other), scores(run))


def test_items_beyond_the_landmarks_count_whatever_the_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(mad_gp, "_LANDMARKS", 24)
    whole = run_on(tmp_path / "whole", voiced_parts())
    monkeypatch.setattr(mad_gp, "_CHUNK", 5)
    np.testing.assert_allclose(scores(run_on(tmp_path, voiced_parts())), scores(whole), atol=1e-3)
    assert json.loads((whole / "metrics.json").read_text())["test"]["map"] > 0.95


def test_one_training_item_is_refused(tmp_path):
    with pytest.raises(InputError, match="at least two training items"):
        run_on(tmp_path, corpus_parts((1, 2, 2)))


def test_a_tiny_corpus_of_strangers_gives_finite_scores(tmp_path):
    utterances, annotations, arrays = corpus_parts((3, 2, 2))
    utterances["speaker"] = utterances["item"]
    arrays["video"] = {item: np.ones((1, 3)) for item in arrays["video"]}
    assert np.isfinite(scores(run_on(tmp_path, (utterances, annotations, arrays)))).all(axis=None)
