"""The estimator, on simulated features and votes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, cross_val_score

from madjax.errors import InputError
from madjax.estimator import Estimator
from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from tests.support import experiment, make_corpus

RNG = np.random.default_rng(0)
TRUTH = np.arange(90) % 3
FEATURES = pd.DataFrame(
    RNG.normal(size=(90, 5)) + 4 * np.eye(3, 5)[TRUTH], [f"u{n:02}" for n in range(90)]
).astype("f4")
SAID = np.where(RNG.random((90, 3)) < 0.8, TRUTH[:, None], RNG.integers(3, size=(90, 3)))
WIDE = pd.DataFrame(SAID, FEATURES.index.rename("item"), pd.Index(list("abc"), name="annotator"))
VOTES = WIDE.stack().rename("labels").reset_index()
LINEAR = experiment("logistic")


def test_the_example_of_the_docs_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
    names = {"features": FEATURES, "votes": VOTES}
    exec(page.split("```python")[2].split("```")[0], names)
    assert names["scores"].min() > 0.8 and (names["labels"] == TRUTH).mean() > 0.9
    np.testing.assert_allclose(names["model"].predict_proba(FEATURES), names["probabilities"])
    assert names["model"].classes_.tolist() == [0, 1, 2]


def test_it_is_the_commands_learner(tmp_path):
    utterances = pd.DataFrame({"item": FEATURES.index, "split": ["train"] * 60 + ["test"] * 30})
    arrays = {"own": {item: row.to_numpy()[None] for item, row in FEATURES.iterrows()}}
    corpus = make_corpus(tmp_path / "corpus", (utterances, VOTES, arrays))
    run = train(experiment("best", data=str(corpus)), tmp_path / "run")
    expected = predict(run, corpus).probabilities
    for model in (Estimator().fit(FEATURES[:60], VOTES[:180]), Estimator.load(run)):
        np.testing.assert_allclose(model.predict_proba(FEATURES), expected, atol=1e-4)


def test_every_form_of_features_and_votes_gives_one_model():
    expected = Estimator(LINEAR).fit(FEATURES, VOTES).predict_proba(FEATURES)
    array = FEATURES.to_numpy()
    for features, votes in [
        (array, SAID),
        (list(array[:, None]), WIDE),
        ({"own": FEATURES}, VOTES),
        (FEATURES, WIDE[::-1]),
    ]:
        found = Estimator(LINEAR).fit(features, votes).predict_proba(features)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_ratings_with_gaps_are_cross_validated_by_speaker():
    ratings = (WIDE * 2 + 1).mask(RNG.random(WIDE.shape) < 0.2)
    speakers, model = np.arange(90) // 10, Estimator(LINEAR, kind="rating")
    options = {"groups": speakers, "cv": GroupKFold(3), "params": {"speakers": speakers}}
    assert cross_val_score(model, FEATURES, ratings, **options).mean() > 0.5
    assert model.fit(FEATURES, ratings).answer(FEATURES).ratings.shape == (90, 3)


def test_ratings_and_their_intervals_stay_within_the_scale():
    model = Estimator(LINEAR, kind="rating").fit(FEATURES, WIDE * 2 + 1)
    ratings = model.answer(FEATURES * 10).ratings
    assert (ratings.min(axis=None), ratings.max(axis=None)) == (1, 5)
    estimate, low, high = ratings.to_numpy().T
    assert ((low <= estimate) & (estimate <= high) & (low < high)).all()


def test_scorers_take_it_for_a_classifier():
    scores = cross_val_score(Estimator(LINEAR), FEATURES, TRUTH == 0, cv=2, scoring="roc_auc")
    assert scores.min() > 0.9


@pytest.mark.parametrize(
    ("votes", "message"),
    [(np.eye(3, dtype=int)[TRUTH], "annotators, give kind"), (FEATURES[0], "give --kind=rating")],
)
def test_numbers_of_doubtful_meaning_are_asked_about(votes, message):
    with pytest.raises(InputError, match=message):
        Estimator(LINEAR).fit(FEATURES, votes)


def test_several_questions_as_columns_of_two_levels():
    ticks = WIDE.map(lambda k: ["", "x", "x|y"][k])
    votes = pd.concat({"genre": WIDE, "mood": ticks}, axis="columns")
    model = Estimator(LINEAR).fit(FEATURES, votes)
    assert model.predict(FEATURES)[2] == "genre:2|mood:x|mood:y"
    assert model.score(FEATURES, votes) > 0.8


@pytest.mark.parametrize(
    ("features", "votes", "message"),
    [
        (FEATURES[:60], VOTES, "items that the index of X lacks: 'u60'"),
        (FEATURES, WIDE[:60], "y has 60 rows and X 90"),
        (FEATURES.replace(FEATURES.iloc[3, 1], np.nan), WIDE, "row 3, column 1 is nan"),
        (FEATURES.assign(name="x"), WIDE, "must hold numbers"),
    ],
)
def test_input_that_does_not_fit_is_refused(features, votes, message):
    with pytest.raises(InputError, match=message):
        Estimator(LINEAR).fit(features, votes)


def test_reordered_columns_are_refused():
    with pytest.raises(InputError, match="the columns of `fit`, in order"):
        Estimator(LINEAR).fit(FEATURES, VOTES).predict(FEATURES.iloc[:, ::-1])


def test_a_loaded_estimator_keeps_its_settings(tmp_path):
    model = Estimator(experiment("logistic", targets="median", split_seed=3), kind="rating")
    model.fit(FEATURES, WIDE).save(tmp_path)
    refitted = Estimator.load(tmp_path).fit(FEATURES, WIDE)
    np.testing.assert_allclose(refitted.predict(FEATURES), model.predict(FEATURES))
