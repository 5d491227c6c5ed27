from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import mutual_info_score

from madjax.aggregation import Stopping, aggregate, chow_liu, joint
from madjax.errors import InputError
from tests.aggregation.simulated import problem_of, simulate

ALL_SETS = np.array(list(product([False, True], repeat=4)))


def tree_of(ticks):
    pairs = ticks.T.astype(float) @ ticks
    tree = chow_liu.dependence_tree(pairs[None], np.array([len(ticks)]))
    return list(zip(tree.child[0, 1:], tree.parent[0, 1:], strict=True))


def tree_product(ticks, edges):
    """The chance of each of ALL_SETS."""
    chances = []
    for labels in ALL_SETS:
        same = ticks == labels
        factors = [(same[:, c] & same[:, p]).sum() / max(same[:, p].sum(), 1) for c, p in edges]
        chances.append(same[:, 0].mean() * np.prod(factors))
    return np.array(chances)


@given(arrays(bool, (9, 4)))
def test_the_tree_has_most_information_of_all_spanning_trees(ticks):
    information = [[mutual_info_score(a, b) for b in ticks.T] for a in ticks.T]

    def weight(edges):
        graph = np.zeros((4, 4))
        graph[tuple(zip(*edges, strict=True))] = 1
        spans = connected_components(graph)[0] == 1
        return sum(information[a][b] for a, b in edges) if spans else -1

    best = max(map(weight, combinations(combinations(range(4), 2), 3)))
    assert weight(tree_of(ticks)) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("method", ["dds", "adds_item", "adds_shared"])
def test_equals_dense_em_over_all_label_sets(method, monkeypatch):
    monkeypatch.setattr(chow_liu, "_CELLS_PER_BLOCK", 100)
    frame = simulate("multi", classes=4, per_item=6)[0]
    problem = problem_of(frame)
    ticks = problem.sets[problem.answer]
    given_set = ticks @ [8, 4, 2, 1]
    posterior = np.zeros((problem.num_items, 16))
    for i, row in enumerate(posterior):
        own = problem.item == i
        edges = tree_of(ticks if method == "adds_shared" else ticks[own])
        shares = np.bincount(given_set[own], minlength=16) / own.sum()
        row[:] = shares if method == "dds" else tree_product(ticks[own], edges)
    candidates = posterior > 0
    if method != "dds":
        assert candidates.sum() > len(set(zip(problem.item, given_set, strict=True)))
    for _ in range(3):
        confusion = np.zeros((problem.num_annotators, 16, 16))
        np.add.at(confusion, (problem.annotator, given_set), posterior[problem.item])
        confusion /= confusion.sum(1, keepdims=True) + 1e-12
        posterior = candidates * posterior.mean(0)
        np.multiply.at(posterior, problem.item, confusion[problem.annotator, given_set])
        posterior /= posterior.sum(1, keepdims=True)
    found = aggregate(frame, method, stopping=Stopping(3, 0.0)).probabilities
    assert_allclose(found, posterior @ ALL_SETS, atol=1e-3)


@pytest.mark.parametrize("method", ["dds", "adds_shared"])
def test_thirty_labels_need_no_table_of_all_sets(method):
    frame, truth = simulate("multi", classes=30, per_item=6)
    assert (aggregate(frame, method).parts[0].estimate.chosen == truth).mean() > 0.9


def test_too_many_links_are_refused(monkeypatch):
    monkeypatch.setattr(joint, "MOST_LINKS", 100)
    with pytest.raises(InputError, match="the limit is 100; use the method auto"):
        aggregate(simulate("multi")[0], "dds")
