"""Votes and features in one model, on simulated crowds."""

import sys

import numpy as np
import pandas as pd
import pytest

from madjax import aggregate as command
from madjax.aggregation.aggregators import estimate
from madjax.aggregation.ratings.informed import with_guesses
from madjax.aggregation.ratings.plain import Estimates
from madjax.answers.votes import Votes
from madjax.errors import InputError
from madjax.files import read_arrays
from madjax.learners.mad_gp import joining
from madjax.questions import MULTI_LABEL, SINGLE_LABEL
from madjax.runs.trainer import train
from tests.runs.test_questions import GENRES, genre_corpus, genre_parts
from tests.support import make_corpus, tiny

COUNT = 120


def crowd(kind, per_item=2, right=0.6):
    """Votes, the truth, and guesses that are good but not perfect."""
    rng, item = np.random.default_rng(0), np.arange(COUNT).repeat(per_item)
    drawn = rng.random((COUNT + len(item), 3))
    drawn = drawn == drawn.max(1, keepdims=True) if kind == SINGLE_LABEL else drawn < 0.35
    chosen = np.where(rng.random((len(item), 1)) < right, drawn[item], drawn[COUNT:])
    who = np.sort(rng.random((COUNT, 8)).argsort(1)[:, :per_item]).ravel()
    guesses = drawn[:COUNT] - 0.35 + rng.normal(0, 0.4, (COUNT, 3))
    return Votes(np.int32(item), np.int32(who), chosen), drawn[:COUNT], guesses


@pytest.mark.parametrize("kind", [SINGLE_LABEL, MULTI_LABEL])
def test_good_guesses_mend_labels_and_noise_leaves_them(kind):
    votes, truth, guesses = crowd(kind)
    noise = np.random.default_rng(1).normal(0, 1, guesses.shape)
    alone, helped, flat, noisy = (
        estimate(votes, COUNT, kind, guesses=own) for own in (None, guesses, 0 * noise, noise)
    )
    assert (helped.chosen != truth).sum() < 0.7 * (alone.chosen != truth).sum()
    np.testing.assert_allclose(flat.probabilities, alone.probabilities, atol=0.02)
    assert np.abs(noisy.probabilities - alone.probabilities).mean() < 0.025


def test_lone_votes_that_are_right_stand_against_an_imperfect_classifier():
    votes, truth, guesses = crowd(SINGLE_LABEL, per_item=1, right=1)
    assert (guesses.argmax(1) != truth.argmax(1)).sum() > 5
    changed = (estimate(votes, COUNT, SINGLE_LABEL, guesses=guesses).chosen != truth).any(1)
    assert changed.sum() <= 2


def test_features_choose_which_items_have_a_graded_class_and_make_it_no_commoner():
    rng, (item, who) = np.random.default_rng(0), np.divmod(np.arange(4000, dtype=np.int32), 4)
    level = rng.normal(-1.7, 1, (1000, 3))
    votes = Votes(item, who, level[item] + rng.normal(0, 1.3, (4000, 3)) > 0)
    guesses = level + 1.7 + rng.normal(0, 0.5, level.shape)
    alone, helped = (estimate(votes, 1000, MULTI_LABEL, guesses=g).chosen for g in (None, guesses))
    assert (helped.sum(0) <= 1.05 * alone.sum(0)).all() and helped.sum() > 0.8 * alone.sum()
    assert (helped != (level > 0)).sum() < 0.9 * (alone != (level > 0)).sum()


def test_a_ratings_posterior_is_that_of_the_normal_model():
    rng = np.random.default_rng(0)
    guess, noise = rng.normal(size=20_000), rng.uniform(0.5, 3, 20_000)
    seen = guess + rng.normal(0, np.sqrt(1 + noise))  # The truth is the guess, give or take 1.
    noise[0] = np.nan
    alone = Estimates(5 + seen * 2 / (2 + noise), 2 * noise / (2 + noise), 0 * noise, 9)
    found, noise[0] = with_guesses(alone, 7 * guess), 1e9
    np.testing.assert_allclose(found.value, 5 + (guess * noise + seen) / (noise + 1), atol=0.1)
    np.testing.assert_allclose(found.variance, noise / (noise + 1), rtol=0.06)


def aggregate(monkeypatch, corpus, out, *flags):
    monkeypatch.setattr(sys, "argv", ["aggregate", str(corpus), f"--out={out}", *flags])
    command.main()
    return {p.stem: pd.read_csv(p, dtype={"item": str}, index_col=0) for p in out.glob("*.csv")}


def test_the_command_mends_labels_ranks_every_item_and_leaves_gold_unread(monkeypatch, tmp_path):
    corpus, truth = genre_corpus(tmp_path / "corpus"), GENRES[np.arange(80) % 3]
    (corpus / "gold.csv").write_bytes(b"\0 not a table")
    alone = aggregate(monkeypatch, corpus, tmp_path / "alone")["labels"]["labels"]
    found = aggregate(monkeypatch, corpus, tmp_path / "out", "--features")
    labels, review = found["labels"]["labels"], found["review"]
    assert (labels != truth[:64]).sum() < (alone != truth[:64]).sum()
    assert set(review.index[review["status"] == "overruled"]) == set(alone.index[alone != labels])
    assert review["by_votes"].dropna().sort_index().tolist() == alone.tolist()
    assert (review["status"] == "unlabelled").sum() == 16
    assert review["worth"].is_monotonic_decreasing
    assert (found["probabilities"].idxmax(axis="columns") == truth)[64:].mean() > 0.8


def test_ratings_gold_and_items_without_features_pass_through(monkeypatch, tmp_path, caplog):
    (utterances, votes, arrays), _ = genre_parts()
    level = np.arange(80) % 3
    noise = np.random.default_rng(0).normal(0, 1, len(votes))
    votes["level"] = (level[votes["item"].astype(int)] + noise).round(2)
    for stream in arrays.values():
        del stream["000"]
    corpus = make_corpus(tmp_path / "corpus", (utterances, votes, arrays))
    (tmp_path / "known.csv").write_text("item,labels,level\n003,rock,1.5\n")
    flags = "--labels=labels,level", "--kind=level=rating", f"--gold={tmp_path / 'known.csv'}"
    alone = aggregate(monkeypatch, corpus, tmp_path / "alone", *flags)["ratings"]["level"]
    found = aggregate(monkeypatch, corpus, tmp_path / "out", "--features", *flags)
    ratings = found["ratings"]["level"]
    assert (ratings - level).std() < (alone - level[:64]).std() and ratings.notna().all()
    assert ratings["003"] == 1.5 and found["labels"]["labels"]["003"] == "labels:rock"
    assert len(found["labels"]) == 64 and "no features: 000" in caplog.text.replace("'", "")


def test_features_need_a_corpus_and_auto(monkeypatch, tmp_path):
    genre_parts()[0][1].to_csv(tmp_path / "votes.csv", index=False)
    with pytest.raises(InputError, match="--features needs one corpus"):
        aggregate(monkeypatch, tmp_path / "votes.csv", tmp_path / "out", "--features")
    with pytest.raises(InputError, match="method auto, not with 'ds'"):
        aggregate(monkeypatch, tmp_path, tmp_path / "out", "--features", "--method=ds")


def test_best_joins_only_under_auto_and_never_reads_held_out_votes(tmp_path):
    def weights(name, change=lambda votes: votes, **config):
        (utterances, votes, arrays), gold = genre_parts()
        votes = change(pd.concat([votes, gold[64:].assign(annotator="a")]))
        corpus = make_corpus(tmp_path / name, (utterances, votes, arrays))
        run = train(tiny("best", corpus, **config), tmp_path / f"{name}-run")
        truth = read_arrays(run / "evaluation.npz")["truth"]
        return read_arrays(run / "model.npz")["heads/0.main/weights"], truth

    def wrong(votes):
        return votes.assign(labels=votes["labels"].where(votes["item"] < "064", "folk"))

    joint, named = weights("joint"), weights("named", targets="any")
    np.testing.assert_array_equal(joint[0], weights("wrong", wrong)[0])
    np.testing.assert_array_equal(joint[1], named[1])
    assert not np.allclose(joint[0], named[0], atol=1e-3)


def test_no_fit_or_prior_for_a_fold_comes_from_its_own_targets(monkeypatch):
    class Traced:
        """A regression whose targets and fits are the sets of folds that they depend on."""

        plan = type("Plan", (), {"folds": 4})
        known = type("Rows", (), {"targets": [frozenset([fold]) for fold in range(4)]})

        def fit(self, lessons, rough=False):
            kept = [np.delete(np.asarray(own.targets), own.without) for own in lessons]
            return [frozenset().union(*own) for own in kept]

        def guess(self, by_fold):
            return by_fold

    def targets_given(regression, guesses, gold):
        assert not any(fold in own for fold, own in enumerate(guesses))
        return [own | {fold} for fold, own in enumerate(guesses)]

    monkeypatch.setattr(joining, "_can_join", lambda _: True)
    monkeypatch.setattr(joining, "_targets_given", targets_given)
    assert joining.fit_folds(Traced()) == [set(range(4)) - {fold} for fold in range(4)]
