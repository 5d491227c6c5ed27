"""The scores in metrics.json, against scikit-learn and against counting vote by vote."""

import json
from operator import eq, gt

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

from madjax.evaluation.scoring import score
from tests.evaluation.simulated import simulated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
ANSWERS = ["a", "b", "c", "(none)"]


def questions(record):
    return json.loads(json.dumps(score(record), allow_nan=False))["test"]["questions"]


def codes(chosen):
    return np.where(chosen.any(axis=-1), chosen.argmax(axis=-1), 3)


def rates(entry):
    return [entry[key] or 0 for key in ("precision", "recall", "f1")]


@pytest.mark.parametrize("count", [14, 120])
def test_class_scores_match_scikit_learn(count):
    record, _ = simulated(count)
    found, said = questions(record), record.logits > 0
    true, given = codes(record.truth[:, 3:]), codes(said[:, 3:])
    pairs = {"ticks": (record.truth[:, :3], said[:, :3]), "choice": (true, given)}
    for name, pair in pairs.items():
        classes = found[name]["classes"].values()
        *each, support = metrics.precision_recall_fscore_support(
            *pair, labels=range(len(classes)), average=None
        )
        np.testing.assert_allclose(list(map(rates, classes)), np.transpose(each))
        assert [own["items"] for own in classes] == support.tolist()
        assert found[name]["macro_f1"] == approx(metrics.f1_score(*pair, average="macro"))
        own = [x[1::4] for x in pair]
        has = np.unique(own[0]) if name == "choice" else np.flatnonzero(own[0].any(axis=0))
        means = metrics.precision_recall_fscore_support(*own, labels=has, average="macro")
        assert rates(found[name]["speakers"]["x"]) == approx(means[:3])
    ticks, choice = found["ticks"], found["choice"]
    assert ticks["micro_f1"] == approx(metrics.f1_score(*pairs["ticks"], average="micro"))
    paper = score(record.of_kind("multi-label"))["test"]
    assert (ticks["f1_tuned"], ticks["map"]) == approx((paper["f1_tuned"], paper["map"]))
    assert ticks["baseline"]["f1_tuned"] == approx(paper["f1_always_yes"])
    assert choice["accuracy"] == approx(metrics.accuracy_score(true, given))
    assert choice["unweighted_accuracy"] == approx(metrics.balanced_accuracy_score(true, given))
    assert choice["baseline"]["accuracy"] == approx(np.bincount(true).max() / count)
    chances = np.column_stack([record.probabilities[:, 3:], 1 - record.probabilities[:, 3:].sum(1)])
    assert choice["log_loss"] == approx(metrics.log_loss(true, chances, labels=range(4)))
    counts = [[choice["confusion"][row].get(column, 0) for column in ANSWERS] for row in ANSWERS]
    assert counts == metrics.confusion_matrix(true, given, labels=range(4)).tolist()


def test_rating_scores_by_speaker_and_fold_match_numpy():
    record, _ = simulated(fold=np.repeat(["1", "2", "3"], 40))
    truth, (estimate, low, high) = record.rating_truth[:, 0], record.ratings[:, 0].T

    def expected(own):
        x, y = truth[own], estimate[own]
        apart = x.var() + y.var() + (x.mean() - y.mean()) ** 2
        return {
            "items": len(x),
            "r": np.corrcoef(x, y)[0, 1],
            "ccc": 1 - np.mean((x - y) ** 2) / apart,
            "rmse": metrics.root_mean_squared_error(x, y),
            "coverage": np.mean((low <= truth)[own] & (truth <= high)[own]),
        }

    found, whole = questions(record)["level"], expected(slice(None))
    assert {key: found[key] for key in whole} == approx(whole)
    assert found["speakers"]["y"] == approx(expected(slice(2, None, 4)))
    folds = [expected(record.fold == name) for name in "123"]
    assert found["folds"]["each"]["2"] == approx(folds[1])
    assert found["folds"]["mean"]["r"] == approx(np.mean([own["r"] for own in folds]))
    assert found["folds"]["sd"]["r"] == approx(np.std([own["r"] for own in folds], ddof=1))
    assert found["baseline"]["rmse"] == approx(np.sqrt(np.mean((truth + 1) ** 2)))
    assert found["baseline"]["r"] is None


def each_vote(votes, truth, gold):
    """Each vote, with the others on its item or else gold, and a weight that evens out items."""
    for own, true, is_gold in zip(votes, truth, gold, strict=True):
        own = own[~np.isnan(own[:, 0])]
        for place, vote in enumerate(own):
            others = true[None] * 1.0 if is_gold else np.delete(own, place, axis=0)
            if len(others):
                yield vote, others, 1 / len(own)


@pytest.mark.parametrize("aggregator", ["any", "auto"])
def test_one_annotator_is_scored_against_gold_or_the_others(aggregator):
    gold = np.arange(120) % 5 == 0
    record, (ticks, choices, levels) = simulated(gold=np.tile(gold[:, None], 3))
    if aggregator == "any":
        record.truth[:, :3] = record.ticks[:, :3] > 0
    found = {name: own["annotators"] for name, own in questions(record).items()}
    assert found["level"]["items"] == (gold | (record.votes[:, 2] > 1)).sum()

    panel = ~gold & (record.votes[:, 0] > 1)
    f1 = []
    for k in range(3):
        own, truth = ticks[..., k : k + 1], record.truth[:, k : k + 1]
        rows = [(o.mean(), v[0], w) for v, o, w in each_vote(own[panel], truth[panel], gold[panel])]
        share, said, weight = np.array(rows).T
        above, level = (np.array([weight[f(share, x)].sum() for x in share]) for f in (gt, eq))
        true = np.clip((truth[panel].sum() - above) / level, 0, 1) * (share > 0)
        assert (true == (share > 0)).all() == (aggregator == "any")
        rows = [*zip(true, said, weight, strict=True)]
        rows += [(o[0, 0], v[0], w) for v, o, w in each_vote(own[gold], truth[gold], gold[gold])]
        true, said, weight = np.array(rows).T
        f1.append(2 * weight @ (true * said) / (weight @ (true + said)))
    assert found["ticks"]["macro_f1"] == approx(np.mean(f1))

    rows = []
    for vote, others, weight in each_vote(choices, record.truth[:, 3:], gold):
        counts = np.bincount(codes(others))
        leaders = np.flatnonzero(counts == counts.max())
        rows += [(leader, codes(vote), weight / len(leaders)) for leader in leaders]
    true, said, weights = map(np.array, zip(*rows, strict=True))
    for name, measure in {
        "accuracy": metrics.accuracy_score,
        "unweighted_accuracy": metrics.balanced_accuracy_score,
    }.items():
        assert found["choice"][name] == approx(measure(true, said, sample_weight=weights))

    rows = [(o.mean(), v[0], w) for v, o, w in each_vote(levels, record.rating_truth, gold)]
    true, said, weights = map(np.array, zip(*rows, strict=True))
    cov = np.cov(true, said, aweights=weights)
    assert found["level"]["r"] == approx(cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1]))
    assert found["level"]["rmse"] ** 2 == approx(np.average((true - said) ** 2, weights=weights))


def test_items_without_a_known_truth_count_in_no_score():
    record, _ = simulated()
    known = np.arange(120)[:, None] % 4 > 0
    gapped = record._replace(
        answered=record.answered & known,
        truth=record.truth & known,
        rating_truth=np.where(known, record.rating_truth, np.nan),
    )
    found, expected = questions(gapped), questions(record.rows(known[:, 0]))
    for name, entry in expected.items():
        for key in entry.keys() - {"intervals", "baseline"}:
            if key in ("classes", "speakers", "confusion"):
                assert found[name][key] == {n: approx(own) for n, own in entry[key].items()}
            else:
                assert found[name][key] == approx(entry[key])


def test_ratings_far_from_zero_keep_their_digits():
    record, _ = simulated()
    fields = ("rating_truth", "ratings", "usual_ratings")
    moved = record._replace(**{name: getattr(record, name) + 1e8 for name in fields})
    assert questions(moved)["level"]["r"] == approx(questions(record)["level"]["r"])
