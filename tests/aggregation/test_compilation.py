from collections import Counter
from functools import partial

import jax
import pytest

from madjax.aggregation import Stopping, aggregate, ballots, joint
from madjax.aggregation.auto.crowd import describe_crowd
from madjax.aggregation.auto.model import fit_truth
from madjax.aggregation.bwa import bwa
from madjax.aggregation.confusion import dawid_skene, one_coin
from madjax.aggregation.ebcc import ebcc
from madjax.aggregation.moments import measure_moments
from madjax.aggregation.shares import expected_shares, fit_linear
from madjax.reports.annotators import render_report
from tests.aggregation.simulated import problem_of, simulate

COMPILED, CACHE_HIT = (
    "/jax/core/compile/backend_compile_duration",
    "/jax/compilation_cache/cache_hits",
)


@pytest.fixture
def events():
    seen = Counter()

    def note(event, *_, **__):
        seen[event] += 1

    jax.monitoring.register_event_listener(note)
    jax.monitoring.register_event_duration_secs_listener(note)
    yield seen
    jax.monitoring.unregister_event_listener(note)
    jax.monitoring.unregister_event_duration_listener(note)


def like_files(kind):
    """They differ in every size but the number of classes, which no other test uses."""
    sizes = [(300, 20, 4), (410, 31, 3), (500, 12, 2)]
    return [simulate(kind, seed, *size, classes=7)[0] for seed, size in enumerate(sizes)]


@pytest.mark.parametrize(
    ("method", "kind", "expected"),
    [("auto", "single", 3), ("ids", "multi", 2)],
)
def test_all_results_take_few_compilations_and_like_files_none(method, kind, expected, events):
    for frame in like_files(kind):
        result = aggregate(frame, method)
        render_report(result, "votes")
        assert len(result.shares) == len(result.labels) == frame["item"].nunique()
        assert events[COMPILED] == expected


def test_the_persistent_cache_serves_another_file(events):
    first, second, _ = like_files("single")
    least = jax.config.jax_persistent_cache_min_compile_time_secs
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    try:
        aggregate(first, "ds")
    finally:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", least)
    dawid_skene.clear_cache()
    events.clear()
    aggregate(second, "ds")
    assert events[CACHE_HIT] == events[COMPILED] == 1


@jax.jit
def shares_of(given, stopping):
    votes, moments = given
    return expected_shares(fit_linear(votes, moments, stopping), votes.num_items, moments, stopping)


def with_moments(problem):
    return ballots.question_per_class(problem), measure_moments(problem)


@jax.jit
def states_of(given, stopping):
    votes, crowd = given
    weight = jax.numpy.ones(votes.num_annotators)
    return fit_truth.__wrapped__(votes, crowd, weight, stopping)  # without the compiler's options


def with_crowd(problem, exclusive):
    lay_out = ballots.one_question if exclusive else ballots.question_per_class
    return lay_out(problem), describe_crowd(problem._replace(exclusive=exclusive), problem.ticks())


def links(problem):
    return joint.link(problem, joint.given_sets(problem))


@pytest.mark.parametrize(
    ("model", "lay_out"),
    [
        (dawid_skene, ballots.one_question),
        (dawid_skene, ballots.question_per_class),
        (one_coin, ballots.one_question),
        (bwa, ballots.one_question),
        (ebcc, ballots.question_per_class),
        (states_of, partial(with_crowd, exclusive=True)),
        (states_of, partial(with_crowd, exclusive=False)),
        (shares_of, with_moments),
        (joint.joint_dawid_skene, links),
    ],
)
def test_every_model_lowers_for_accelerators_as_a_loop_in_full_float32(model, lay_out):
    given = lay_out(problem_of(simulate("single")[0]))
    exported = jax.export.export(model, platforms=("tpu", "cuda"))(given, Stopping())
    program = exported.mlir_module()
    assert exported.platforms == ("tpu", "cuda")
    assert "stablehlo.while" in program
    assert "f64" not in program
    assert program.count("stablehlo.dot_general") == program.count("precision = [HIGHEST, HIGHEST]")
