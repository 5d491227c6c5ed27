"""Cross-validation."""

import pandas as pd
import pytest

from madjax.errors import InputError
from madjax.files import read_arrays, read_json
from madjax.runs import held_out
from madjax.runs.inputs import load_corpus
from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from tests.support import corpus_parts, make_corpus, tiny


def four_speakers():
    utterances, votes, arrays = corpus_parts()
    utterances["speaker"] = [f"s{number % 4}" for number in range(80)]
    return utterances.drop(columns="split"), votes, arrays


def probabilities(run):
    path = run / "held_out" / "probabilities.csv"
    return pd.read_csv(path, dtype={"item": str}, index_col="item")


@pytest.mark.parametrize("name", ["best", "logistic", "mad_lm"])
def test_a_held_out_speakers_labels_cannot_move_their_own_predictions(name, tmp_path):
    runs = []
    for changed in (False, True):
        utterances, votes, arrays = four_speakers()
        utterances["half"] = utterances["speaker"].isin(["s0", "s1"])
        own = utterances["item"][utterances["half"]]
        if changed:
            votes.loc[votes["item"].isin(own[::2]), "labels"] = "smile|new"
        corpus = make_corpus(tmp_path / f"corpus{changed}", (utterances, votes, arrays))
        runs.append(train(tiny(name, corpus, folds="half"), tmp_path / f"run{changed}"))
    before, after = map(probabilities, runs)
    assert len(before) == 80 and (after.loc[own, "new"] == 0).all()
    pd.testing.assert_frame_equal(before.loc[own], after.loc[own, before.columns], atol=1e-4)
    assert (before.drop(own) - after.drop(own))["smile"].abs().max() > 0.02


def test_folds_keep_speakers_apart_resume_and_leave_a_model_of_all_the_data(tmp_path, monkeypatch):
    corpus = make_corpus(tmp_path / "corpus", four_speakers())
    config, fitted = tiny("logistic", corpus, folds=3), []
    whole = train(config, tmp_path / "whole")
    record = read_arrays(whole / "evaluation.npz")
    assert pd.crosstab(record["speaker"], record["fold"]).astype(bool).sum(axis=1).eq(1).all()
    assert read_json(whole / "metrics.json")["test"]["items"] == 80
    assert not predict(whole, corpus).probabilities.round(3).equals(probabilities(whole).round(3))

    def fit(*arguments, real=held_out.fit):
        fitted.append(arguments[-1].folder.name)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(held_out, "fit", fit)
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "broken")
    resumed = train(config, tmp_path / "broken")
    assert fitted == ["1", "2", "2", "3"]
    assert (resumed / "metrics.json").read_text() == (whole / "metrics.json").read_text()


@pytest.mark.parametrize(
    ("folds", "message"),
    [(5, "with 4 speakers to keep apart"), ("actor", "give a number, or one of")],
)
def test_impossible_folds_are_refused(tmp_path, folds, message):
    with pytest.raises(InputError, match=message):
        train(tiny("logistic", make_corpus(tmp_path, four_speakers()), folds=folds))


def test_numbered_folds_keep_apart_the_speakers_of_a_column_with_another_name(tmp_path):
    utterances, *rest = four_speakers()
    make_corpus(tmp_path, (utterances.rename(columns={"speaker": "participant"}), *rest))
    corpus = load_corpus(tiny("logistic", tmp_path, folds=2, speaker_column="participant"))
    assert pd.crosstab(corpus.speaker, corpus.fold).astype(bool).sum(axis=1).eq(1).all()
