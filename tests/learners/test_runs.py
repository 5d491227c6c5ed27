"""The recommended config, from a corpus to predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from madjax.corpus.context import context_of
from madjax.errors import InputError
from madjax.evaluation.metrics import average_precision
from madjax.learners.mad_gp import learner as mad_gp
from madjax.learners.summaries import Utterances
from madjax.reports.rows import read_rows
from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from madjax.types import Ragged
from tests.support import corpus_parts, experiment, make_corpus


def run_on(folder, parts, **changes):
    corpus = make_corpus(folder / "corpus", parts)
    return train(experiment("best", data=str(corpus), **changes), folder / "run")


def scores(run):
    return pd.read_csv(run / "scores.csv", dtype={"item": str}, index_col="item").iloc[:, 1:]


def voiced_parts():
    """Speakers can be told apart by their video, and talk in conversations of ten."""
    utterances, annotations, arrays = corpus_parts((96, 32, 32))
    annotations.loc[::14, "labels"] = ""  # Annotator a sometimes misses what b sees.
    utterances["conversation"] = (np.arange(160) // 10).astype(str)
    for item, speaker in zip(utterances["item"], utterances["speaker"], strict=True):
        arrays["video"][item][:, 0] += 12 * (speaker == "s0")
    return utterances, annotations, arrays


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_on(tmp_path_factory.mktemp("best"), voiced_parts())


def test_it_learns_the_evidence_and_the_bias_towards_a_speaker(run):
    test = json.loads((run / "metrics.json").read_text())["test"]
    assert test["f1"] > 0.9
    assert test["map"] > 0.97


@pytest.mark.parametrize("name", ["best", "logistic"])
def test_predict_gives_what_was_scored_with_no_speakers_or_votes(name, tmp_path):
    utterances, annotations, arrays = voiced_parts()
    some = annotations[annotations["item"].astype(int) % 3 > 0]
    corpus = make_corpus(tmp_path / "corpus", (utterances, some, arrays))
    run = train(experiment(name, data=str(corpus)), tmp_path / "run")
    utterances[["item", "conversation"]].iloc[::-1].to_csv(corpus / "utterances.csv", index=False)
    (corpus / "annotations.csv").unlink()
    record, found = read_rows([run])[0].runs[0].record, predict(run, corpus)
    np.testing.assert_allclose(
        found.probabilities.loc[record.items], record.probabilities, atol=1e-4
    )
    said = expit(record.logits) > record.thresholds
    assert found.labels[record.items].tolist() == ["|".join(record.classes[row]) for row in said]


def test_lone_utterances_are_judged_as_if_context_had_never_been_read(run, tmp_path):
    utterances, annotations, arrays = voiced_parts()
    plain = run_on(tmp_path, (utterances, annotations, arrays), **{"learner.context": False})
    utterances[["item"]].to_csv(tmp_path / "corpus" / "utterances.csv", index=False)
    found, expected = (predict(r, tmp_path / "corpus").probabilities for r in (run, plain))
    pd.testing.assert_frame_equal(found, expected)
    assert not np.allclose(scores(run), scores(plain), atol=0.01)


@pytest.mark.parametrize("option", ["votes", "own_threshold"])
def test_each_option_changes_the_scores(run, option, tmp_path):
    utterances, annotations, arrays = voiced_parts()
    other = run_on(tmp_path, (utterances, annotations, arrays), **{f"learner.{option}": 0.0})
    assert not np.allclose(scores(run), scores(other), atol=1e-4)


def test_a_class_seen_in_one_conversation_keeps_its_ranking():
    rng, number = np.random.default_rng(0), np.arange(600)
    labels = rng.random((600, 2)) < [0.3, 0.05]
    labels[:300, 1] = number[:300] < 8
    frames = (rng.normal(size=(600, 8)) + 2 * labels.repeat(4, axis=1)).astype(np.float32)
    table = pd.DataFrame({"item": number.astype(str)})
    utterances = Utterances([Ragged(frames, number, np.ones(600, int))], context_of(table))
    seen, talk = labels[:300].astype(float), number[:300] // 10
    training = mad_gp.Training(number[:300], seen, seen, talk % 4, talk % 4, talk)
    models = mad_gp.fit(utterances, training, 0, mad_gp.Options())
    _, log_odds = mad_gp.predict(models, utterances, number[300:])
    assert average_precision(log_odds, labels[300:]).min() > 0.85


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
