"""MAD-GP: votes as evidence in the utterance plus a bias towards its speaker.

A Gaussian process separates the two on training items, whose speakers are known. At test time the
bias is averaged over whoever the features suggest is speaking. docs/best.md has the equations.
"""

import importlib
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_limits

from madjax.answers.gold import Gold
from madjax.compiling import compiled
from madjax.learners.contract import Learner, Model, Scores, Setting, Training, Utterances
from madjax.learners.mad_gp.comparing import Comparer
from madjax.learners.mad_gp.evidence import Regression
from madjax.learners.mad_gp.joining import fit_evidence, fit_folds
from madjax.learners.mad_gp.kernel import covariance, products
from madjax.learners.mad_gp.options import Options
from madjax.learners.mad_gp.plan import (
    CHUNK,
    LARGE_CHUNK,
    LONE,
    MAIN,
    make_plan,
    make_tasks,
    with_progress,
)
from madjax.learners.mad_gp.probabilities import Terms, expected_bias, fit_link, log_odds, rating
from madjax.learners.mad_gp.speakers import Recogniser, fit_speakers, guess, telling
from madjax.learners.mad_gp.stored import Fitted, Head, from_model, head_of, to_model
from madjax.learners.mad_gp.thresholds import fit_thresholds
from madjax.learners.mad_gp.views import Reader, normal_scores, read_ranks
from madjax.learners.summaries import Summaries, Views, reads_context, shared_summaries
from madjax.questions import MULTI_LABEL, Question, spans
from madjax.types import Array

log = logging.getLogger(__name__)


@contextmanager
def _one_lapack_thread() -> Iterator[None]:
    """OpenBLAS's threads spin as they wait for each other, and crawl on a busy machine."""
    importlib.import_module("scipy.linalg")  # On a CPU, JAX calls SciPy's copy of LAPACK.
    with threadpool_limits(1, "blas"):
        yield


@_one_lapack_thread()
def fit(options: Options, utterances: Utterances, training: Training, setting: Setting) -> Model:
    plan = make_plan(options, utterances, training, setting)
    tasks = make_tasks(options, plan, utterances, training, setting)

    # 1. Views
    read = Reader(plan, shared_summaries(utterances, setting), training.items)
    with ThreadPoolExecutor(1) as beside:  # LAPACK and the compiler each leave cores idle.
        # 3. Who is speaking
        speaking = beside.submit(fit_speakers, options, plan, read, tasks.values())
        # 2. Evidence and bias
        compare = Comparer(plan, read, shared=len(tasks) > 1)
        evidence = {t: fit_evidence(Regression(options, plan, compare, tasks[t])) for t in tasks}
    recogniser, guesses = speaking.result()
    # 4. Probabilities
    links = {t: fit_link(plan, tasks[t], evidence[t], guesses) for t in tasks}
    # 5. Thresholds
    thresholds = {
        t: fit_thresholds(options, plan, tasks[t], links[t].held_out, training.group)
        for t in tasks
        if tasks[t].question.kind == MULTI_LABEL
    }

    heads = {t: head_of(evidence[t], links[t], thresholds.get(t)) for t in tasks}
    return to_model(
        Fitted(read.quantiles, read.ranks(plan.landmarks, plan.views), recogniser, heads)
    )


@_one_lapack_thread()
def cross_guess(
    utterances: Utterances, training: Training, setting: Setting, gold: Sequence[Gold | None]
) -> list[np.ndarray]:
    """For each question: every training item's standardised answer [N, K], without its votes."""
    options = Options()
    plan = make_plan(options, utterances, training, setting)
    tasks = make_tasks(options, plan, utterances, training, setting)
    read = Reader(plan, Summaries(utterances), training.items)
    compare, guesses = Comparer(plan, read, shared=len(gold) > 1), []
    for index, known in enumerate(gold):
        regression = Regression(options, plan, compare, tasks[f"{index}.{MAIN}"])
        guesses.append(regression.guess([fit_folds(regression, known)], everyone=True)[0])
    return guesses


def predict(
    model: Model, questions: tuple[Question, ...], utterances: Utterances, items: np.ndarray
) -> Scores:
    fitted, summaries = from_model(model), Summaries(utterances)
    heads, recogniser = jax.device_put((fitted.heads, fitted.recogniser))
    size = CHUNK if len(items) < 2 * LARGE_CHUNK else LARGE_CHUNK
    lone = utterances.context.lone[items] & (f"0.{LONE}" in fitted.heads)
    if lone.any() and utterances.context.lone.all():
        log.info("This run does better with a column 'conversation' that groups the utterances.")
    scores = np.zeros((4, len(items), sum(question.width for question in questions)), np.float32)
    for twin, own in ((MAIN, np.flatnonzero(~lone)), (LONE, np.flatnonzero(lone))):
        names = [name for name in fitted.quantiles if twin == MAIN or not reads_context(name)]
        quantiles = {name: fitted.quantiles[name] for name in names}
        landmarks = jax.device_put(
            normal_scores({n: fitted.landmarks[n] for n in names}, quantiles)
        )
        for start in with_progress(range(0, len(own), size), "Predicting"):
            rows = own[start : start + size]
            ranks = read_ranks(summaries, np.resize(items[rows], size), quantiles)
            views = normal_scores(ranks, quantiles)
            voice, compared = {n: views[n] for n in telling(names)}, products(views, landmarks)
            for index, (_, span) in enumerate(spans(questions)):
                head = heads[f"{index}.{twin}"]
                found = answer(head, recogniser, voice, covariance(head.kernel, compared).across)
                scores[:, rows, span] = np.asarray(found)[:, : len(rows)]
    shared = any(head.shares is not None for head in fitted.heads.values())
    return Scores(*scores[:3])._replace(shares=scores[3] if shared else None)


@partial(compiled, light=True)
def answer(head: Head, recogniser: Recogniser, views: Views, across: Array) -> jax.Array:
    """Values, margins, deviations and shares [4, N, K], given covariances with the landmarks."""
    chance = guess(recogniser, views)
    bias = expected_bias(chance, head.effects, head.kernel.speaker)
    terms = Terms(across @ head.weights, *bias)
    if head.scale is not None:
        estimate, error = rating(head.link, head.scale, terms)
        return jnp.stack([estimate, estimate, error, estimate])
    values = margins = log_odds(head.link, terms)
    if head.thresholds is not None:
        margins = values - head.thresholds.cut - chance @ head.thresholds.shifts
    shares = values if head.shares is None else log_odds(head.shares, terms)
    return jnp.stack([values, margins, jnp.zeros_like(values), shares])


LEARNER = Learner(Options, fit, predict, calibrated=True)
