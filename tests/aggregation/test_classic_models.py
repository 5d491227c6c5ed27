import json
from functools import partial
from itertools import product
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from madjax.aggregation import Stopping, aggregate, ballots
from madjax.aggregation.confusion import dawid_skene
from madjax.aggregation.ebcc import ebcc_from
from madjax.aggregation.padding import pad
from tests.aggregation.simulated import frame_of, problem_of, simulate

PUBLISHED = json.loads(Path(__file__).with_name("published.json").read_text())
VOTES = frame_of(
    *((i, a, v) for i, row in enumerate(PUBLISHED["votes"]) for a, v in enumerate(row) if v >= 0)
)


@pytest.mark.parametrize(("method", "slack"), [("ds", 1e-6), ("one_coin", 1e-5), ("bwa", 1e-3)])
def test_equals_the_authors_code(method, slack):
    result = aggregate(VOTES, method, stopping=Stopping(20, 0.0))
    assert_allclose(result.probabilities[1], PUBLISHED[method], atol=slack)


def test_ebcc_equals_the_authors_code_from_their_start_and_raises_its_bound():
    start = np.array(PUBLISHED["ebcc_start"], np.float32)[:, None]
    votes = ballots.one_question(problem_of(VOTES))
    run = partial(jax.jit(ebcc_from), votes, pad(start, len(votes.counts), 0))
    found = run(Stopping(500, 1e-3)).posterior[: len(start), 0, 1]
    assert_allclose(found, PUBLISHED["ebcc"], atol=1e-5)
    assert (np.diff([run(Stopping(rounds, 0.0)).parameters for rounds in range(15)]) > 0).all()


@pytest.mark.parametrize(
    ("method", "peer"), [("ds", "DawidSkene"), ("one_coin", "OneCoinDawidSkene")]
)
def test_equals_crowd_kit_after_equal_rounds(method, peer):
    model = getattr(pytest.importorskip("crowdkit.aggregation"), peer)(n_iter=7, tol=-np.inf)
    frame = simulate("single")[0].set_axis(["task", "worker", "label"], axis="columns")
    ours = aggregate(frame, method, stopping=Stopping(7, 0.0)).probabilities
    assert_allclose(ours, model.fit_predict_proba(frame).loc[ours.index, ours.columns], atol=1e-4)


def test_a_round_of_dawid_skene_equals_enumeration_of_all_labellings():
    frame = simulate("single", seed=1, items=5, annotators=3, per_item=3)[0]
    item, annotator = frame["item"], frame["annotator"]
    label = pd.factorize(frame["labels"], sort=True)[0]
    shares = pd.crosstab(item, label, normalize="index").to_numpy()
    confusion = np.zeros((3, 3, 3))
    np.add.at(confusion, (annotator, label), shares[item.to_numpy()])
    confusion /= confusion.sum(1, keepdims=True)
    expected = np.zeros((5, 3))
    for truth in map(np.array, product(range(3), repeat=5)):
        chance = shares.mean(0)[truth].prod() * confusion[annotator, label, truth[item]].prod()
        expected[range(5), truth] += chance
    found = aggregate(frame, "ds", stopping=Stopping(1, 0.0)).probabilities
    assert_allclose(found, expected / expected.sum(1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize(("method", "alone"), [("ids", "ds"), ("bwa", "bwa"), ("one_coin",) * 2])
def test_multi_label_data_is_one_fit_per_class(method, alone):
    frame, rounds = simulate("multi")[0], Stopping(7, 0.0)
    together = aggregate(frame, method, stopping=rounds).probabilities
    for name in together:
        binary = frame.assign(labels=frame["labels"].str.contains(name).astype(int))
        found = aggregate(binary, alone, stopping=rounds).probabilities[1]
        assert_allclose(together[name], found, atol=1e-4)


def test_models_can_be_mapped_over_data_sets():
    sets = [ballots.one_question(problem_of(simulate("single", seed)[0])) for seed in (0, 1)]
    stacked = jax.tree.map(lambda *parts: jnp.stack(parts), *sets)
    fits = jax.vmap(dawid_skene, (0, None))(stacked, Stopping())
    for posterior, one in zip(fits.posterior, sets, strict=True):
        assert_allclose(posterior, dawid_skene(one, Stopping()).posterior, atol=1e-3)


def test_convergence_is_reported():
    frame = simulate("single")[0]
    assert aggregate(frame, "ds").converged
    cut_short = aggregate(frame, "ds", stopping=Stopping(2, 1e-4))
    assert not cut_short.converged
    assert "had not converged when it stopped at round 2" in str(cut_short)
