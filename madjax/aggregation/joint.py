"""Dawid-Skene whose classes are whole label sets: D-DS and AD-DS of Duan et al.

Each item has a short list of candidate sets, and only the confusions that a vote and a candidate
of its item call for exist. So memory follows the votes, not 2^K.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.ops import segment_max, segment_sum

from madjax.aggregation.chow_liu import Candidates
from madjax.aggregation.em import Fit, Stopping, run_em
from madjax.aggregation.padding import pad, padded_length
from madjax.aggregation.problem import Problem
from madjax.answers.labels import distinct_sets
from madjax.errors import InputError

MOST_LINKS = 100_000_000
_PSEUDO_COUNT = 1e-6


class Links(NamedTuple):
    """Index arrays, padded with indices that sums drop. A link joins a vote and a candidate."""

    start: np.ndarray  # [candidates] weights of the starting posterior
    candidate_item: np.ndarray  # [candidates]
    candidate_set: np.ndarray  # [candidates]
    link_candidate: np.ndarray  # [links]
    link_cell: np.ndarray  # [links] a cell is an annotator, a true set and a given set
    cell_row: np.ndarray  # [cells] a row is an annotator and a true set
    num_sets: int


def given_sets(problem: Problem) -> Candidates:
    """D-DS: the sets that an item's annotators gave, weighted by how many did."""
    codes, votes = np.unique(
        problem.item * np.int64(len(problem.sets)) + problem.answer, return_counts=True
    )
    item, answer = np.divmod(codes, len(problem.sets))
    return Candidates(item, problem.sets[answer], votes.astype(float))


def fit_label_sets(
    problem: Problem, candidates: Candidates, stopping: Stopping
) -> tuple[np.ndarray, Fit]:
    """Each label's probability [N, K], which is the sum over the sets that hold it."""
    candidates = _with_gold(problem, candidates)
    fit = joint_dawid_skene(link(problem, candidates), stopping)
    posterior = np.asarray(fit.posterior)[: len(candidates.item)]
    marginals = [np.bincount(candidates.item, posterior * has) for has in candidates.chosen.T]
    return np.stack(marginals, 1), fit


@jax.jit
def joint_dawid_skene(links: Links, stopping: Stopping) -> Fit:
    """The posterior is over candidates."""
    item, size, num_links = links.candidate_item, len(links.start), len(links.link_cell)

    def per_item(weights: jax.Array | np.ndarray) -> jax.Array:
        return jnp.where(item < size, weights / segment_sum(weights, item, size)[item], 0)

    def step(posterior: jax.Array, _: None) -> tuple[jax.Array, None]:
        counts = segment_sum(posterior[links.link_candidate], links.link_cell, num_links)
        totals = segment_sum(counts, links.cell_row, num_links)[links.cell_row]
        confusion = (counts + _PSEUDO_COUNT) / (totals + _PSEUDO_COUNT * links.num_sets)
        prior = segment_sum(posterior, links.candidate_set, size) + _PSEUDO_COUNT
        evidence = segment_sum(jnp.log(confusion)[links.link_cell], links.link_candidate, size)
        scores = jnp.log(prior)[links.candidate_set] + evidence
        return per_item(jnp.exp(scores - segment_max(scores, item, size)[item])), None

    return run_em(step, per_item(links.start), None, stopping)


def link(problem: Problem, candidates: Candidates) -> Links:
    first = np.searchsorted(candidates.item, np.arange(problem.num_items + 1))
    per_vote = np.diff(first)[problem.item]
    if per_vote.sum() > MOST_LINKS:
        raise InputError(
            f"a joint model would weigh {per_vote.sum():,} pairs of a vote and a label set, and "
            f"the limit is {MOST_LINKS:,}; use the method auto or ids"
        )
    vote = np.repeat(np.arange(len(per_vote)), per_vote)
    candidate = np.arange(len(vote)) + (first[problem.item] - per_vote.cumsum() + per_vote)[vote]
    sets, candidate_set = distinct_sets(candidates.chosen)
    row, _ = pd.factorize(problem.annotator[vote] * np.int64(len(sets)) + candidate_set[candidate])
    cell, cells = pd.factorize(row * len(problem.sets) + problem.answer[vote])

    size, num_links = padded_length(len(candidate_set), 2048), padded_length(len(vote), 8192)
    return Links(
        start=pad(candidates.weight, size, 0),
        candidate_item=pad(candidates.item, size, size),
        candidate_set=pad(candidate_set, size, size),
        link_candidate=pad(candidate, num_links, size),
        link_cell=pad(cell, num_links, num_links),
        cell_row=pad(cells // len(problem.sets), num_links, num_links),
        num_sets=len(problem.sets),
    )


def _with_gold(problem: Problem, candidates: Candidates) -> Candidates:
    """Leaves a gold item one candidate."""
    free = ~np.isin(candidates.item, problem.gold.item)
    gold = Candidates(*problem.gold, np.ones(len(problem.gold.item)))
    parts = [
        np.concatenate([own[free], known]) for own, known in zip(candidates, gold, strict=True)
    ]
    order = np.argsort(parts[0], kind="stable")
    return Candidates(*(part[order] for part in parts))
