"""MAD-GP and the linear baseline through the learner contract, on simulated utterances."""

import re
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_info

from madjax.corpus.context import context_of
from madjax.errors import InputError
from madjax.learners import logistic
from madjax.learners.contract import Setting, Training, Utterances
from madjax.learners.mad_gp import comparing, evidence, joining, learner, plan, views
from madjax.learners.mad_gp.options import Options
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL, Question
from tests.support import ragged

QUESTIONS = (
    Question("ticks", MULTI_LABEL, ("loud", "odd", "never")),
    Question("choice", SINGLE_LABEL, ("a", "b", "never"), none=True),
    Question("rating", RATING, ()),
)
TRAIN, TEST = np.arange(120), np.arange(120, 1000)
SPEAKER = np.arange(1000) % 2
SETTING = Setting(0, Path(), None, TEST[:0], np.zeros((0, 7)), np.zeros((0, 3)))


def simulated():
    """Speech shows the answers and video the speaker, of whom one draws `odd`. Talks of ten."""
    rng = np.random.default_rng(0)
    speech, video = (ragged(rng, rng.integers(1, 7, 1000), width) for width in (5, 3))
    loud, choice, level = rng.random(1000) < 0.4, rng.integers(3, size=1000), rng.normal(size=1000)
    shown = np.column_stack([loud, choice == 0, choice == 1, level / 2, level / 2])
    speech.values[:] += 8 * shown.repeat(speech.length, axis=0)
    video.values[:, 0] += 12 * SPEAKER.repeat(video.length)
    table = pd.DataFrame({"item": np.arange(1000), "conversation": np.arange(1000) // 10})
    never, rating = np.zeros(1000), 500 + 100 * level + rng.normal(0, 30, 1000)
    answers = np.column_stack([loud, SPEAKER, never, choice == 0, choice == 1, never, rating])
    return Utterances({"speech": speech, "video": video}, context_of(table.astype(str))), answers


UTTERANCES, ANSWERS = simulated()
LONE = UTTERANCES._replace(context=context_of(pd.DataFrame({"item": np.arange(1000).astype(str)})))


def training(answers=ANSWERS, items=TRAIN, **changes):
    """Each question lacks the answers of other items. An annotator misses some ticks."""
    targets = answers[items]
    targets[:10, :3] = targets[10:20, 3:6] = targets[20:30, 6:] = np.nan
    shares, who = targets.copy(), SPEAKER[items]
    shares[::7, :3] /= 2
    known = Training(QUESTIONS, items, targets, shares, 0 * targets, (), who, who, items // 10)
    return known._replace(**changes)


def scores(known=None, utterances=UTTERANCES, setting=SETTING, **options):
    model = learner.fit(Options(**options), UTTERANCES, known or training(), setting)
    return learner.predict(model, QUESTIONS, utterances, TEST)


def baseline_scores():
    setting = SETTING._replace(val_items=TEST[:90], val_targets=training(items=TEST[:90]).targets)
    model = logistic.fit(logistic.Options(), UTTERANCES, training(), setting)
    return logistic.predict(model, QUESTIONS, UTTERANCES, TEST)


@pytest.fixture(scope="module")
def usual():
    return scores()


def assert_learned(found):
    truth, values = ANSWERS[TEST], found.values
    assert average_precision_score(truth[:, :2], values[:, :2], average=None).min() > 0.95
    chances = softmax(np.c_[values[:, 3:6], np.zeros(len(TEST))], axis=1)
    assert (
        chances.argmax(axis=1) == np.c_[truth[:, 3:6], [0.5] * len(TEST)].argmax(1)
    ).mean() > 0.9
    assert chances[:, 2].mean() < 0.01 and expit(values[:, 2]).mean() < 0.01
    assert np.sqrt(np.mean((values - truth)[:, 6] ** 2)) < 55


def test_mad_gp_learns_every_kind_of_question_at_once(usual):
    assert_learned(usual)
    assert ((usual.margins[:, :3] > 0) == ANSWERS[TEST, :3]).mean(axis=0).min() > 0.9
    assert (usual.margins[:, 2] < 0).all()
    held = np.abs(usual.values - ANSWERS[TEST])[:, 6] < 1.96 * usual.deviations[:, 6]
    assert 0.92 < held.mean() < 0.99


def test_the_baseline_learns_every_kind_of_question_at_once():
    assert_learned(baseline_scores())


def test_a_rating_counts_less_where_its_variance_is_high():
    answers, variance = ANSWERS.copy(), np.zeros((120, 7))
    answers[::2, 6] += np.random.default_rng(0).normal(0, 300, 500)
    variance[::2, 6] = 300**2
    told, untold = (
        np.std((scores(training(answers, variance=v)).values - ANSWERS[TEST])[:, 6])
        for v in (variance, 0 * variance)
    )
    assert told < 0.9 * untold


def test_the_size_of_a_views_distances_does_not_matter(usual, monkeypatch):
    """Sparse features, such as word counts, are mostly ties and so lie close together."""
    levels = views.levels
    monkeypatch.setattr(views, "levels", lambda *shape: levels(*shape) / 4)
    np.testing.assert_allclose(scores().values, usual.values, rtol=0.02, atol=0.2)


def test_lone_utterances_are_judged_as_if_context_had_never_been_read(usual):
    twin, plain = scores(utterances=LONE), scores(context=False)
    np.testing.assert_allclose(twin[:3], plain[:3], rtol=1e-3, atol=0.01)
    assert not np.allclose(usual.values, plain.values, atol=0.1)


@pytest.mark.parametrize(
    "change",
    [{"votes": 0.0}, {"own_threshold": 0.0}, {"strangers": 0.9}, {"kernel_items": 50}],
    ids=str,
)
def test_each_option_changes_the_scores(usual, change):
    assert not np.allclose(usual.margins, scores(**change).margins, atol=1e-3)


@pytest.mark.parametrize("change", [{"votes": np.nan}, {"inner_folds": 1}, {"landmarks": 0}])
def test_a_wrong_option_is_named(change):
    with pytest.raises(InputError, match=f"learner.{next(iter(change))} is .* must be from"):
        Options(**change).check()


@pytest.mark.parametrize("changes", [{"speaker": 0 * TRAIN}, {"unit": SPEAKER[TRAIN]}])
def test_speakers_whom_no_fold_could_recognise_get_no_effect(changes):
    known = training(**changes)
    np.testing.assert_array_equal(scores(known)[:3], scores(known, speakers=False)[:3])


def test_a_class_seen_in_one_conversation_keeps_its_ranking():
    answers = ANSWERS.copy()
    answers[:120, 0] *= TRAIN // 10 == 5
    others = TRAIN[(ANSWERS[TRAIN, 0] == answers[TRAIN, 0])]
    found = scores(training(answers, others))
    assert average_precision_score(ANSWERS[TEST, 0], found.values[:, 0]) > 0.7


def test_bounds_on_memory_leave_the_evidence_as_it_was(usual, monkeypatch):
    whole = learner.fit(Options(), UTTERANCES, training(), SETTING).arrays["heads"]
    monkeypatch.setattr(views, "_KEPT_BYTES", 0)
    monkeypatch.setattr(plan, "_MOST_HELD_OUT", 64)
    known = training()
    made = plan.make_plan(Options(), UTTERANCES, known, SETTING)
    read = views.Reader(made, learner.Summaries(UTTERANCES), TRAIN)
    task = plan.make_tasks(Options(), made, UTTERANCES, known, SETTING)["0.main"]
    compare = comparing.Comparer(made, read, shared=False)
    regression = evidence.Regression(Options(), made, compare, task)
    found = joining.fit_evidence(regression)
    assert len(found.held_out) == 64
    among = evidence.covariance(found.kernel, compare.with_landmarks(made.landmarks, made.views))[0]
    np.testing.assert_allclose(among @ found.weights, among @ whole["0.main"]["weights"], atol=1e-3)


def test_folds_share_frames_and_programs_and_nothing_else(caplog):
    class Counted(np.ndarray):
        reads = 0

        def __getitem__(self, span):
            Counted.reads += 1
            return np.asarray(self)[span]

    streams = {n: s._replace(values=s.values.view(Counted)) for n, s in UTTERANCES.streams.items()}
    few = Utterances(streams, jax.tree.map(lambda x: x[:120], UTTERANCES.context))

    def fold(items, answers, memo):
        setting = SETTING._replace(asked=np.setdiff1d(TRAIN, items), memo=memo)
        return learner.fit(Options(), few, training(answers, items), setting).arrays

    memo = {}
    fold(TRAIN[:110], 1 - ANSWERS, memo)
    reads = Counted.reads
    with jax.log_compiles():
        shared = fold(TRAIN[:70], ANSWERS, memo)
    assert Counted.reads == reads and "Compiling" not in caplog.text
    np.testing.assert_equal(shared, fold(TRAIN[:70], ANSWERS, {}))
    assert list(shared["heads"]) == ["0.main", "1.main", "2.main"]


def test_a_handful_of_items_gives_wide_intervals():
    few = ANSWERS[:6]
    found = scores(
        training(items=TRAIN[:6], targets=few, shares=few, variance=0 * few, unit=TRAIN[:6])
    )
    assert (np.abs(found.values - ANSWERS[TEST]) < 1.96 * found.deviations)[:, 6].mean() > 0.9


def test_a_linear_trend_in_one_of_several_features_is_learned_from_few_items():
    rng, question = np.random.default_rng(0), QUESTIONS[2:]
    stream = ragged(rng, np.ones(1000, int), 6)
    utterances, truth = LONE._replace(streams={"": stream}), stream.values[:, :1]
    known = (truth + rng.normal(0, 0.3, truth.shape))[TRAIN]
    given = Training(question, TRAIN, known, known, 0 * known, (), 0 * TRAIN, 0 * TRAIN, TRAIN)
    model = learner.fit(Options(), utterances, given, SETTING)
    error = learner.predict(model, question, utterances, TEST).values - truth[TEST]
    assert error.std() < 0.15


def test_a_question_with_one_answer_is_refused():
    with pytest.raises(InputError, match="two training items with an answer to 'ticks'"):
        scores(training(items=TRAIN[:11]))


def test_answers_and_features_that_never_vary_give_finite_scores():
    streams = {n: s._replace(values=0 * s.values) for n, s in UTTERANCES.streams.items()}
    same = UTTERANCES._replace(streams=streams)
    known = training(np.tile([1.0, 0, 0, 1, 0, 0, 4], (1000, 1)))
    found = learner.predict(learner.fit(Options(), same, known, SETTING), QUESTIONS, same, TEST)
    assert np.isfinite(found[:3]).all() and np.allclose(found.values[:, 6], 4)
    assert ((found.margins[:, :3] > 0) == [True, False, False]).all()


def test_every_program_lowers_for_accelerators_and_lapack_has_one_thread(monkeypatch):
    calls, threads, programs = {}, {}, set()

    def recording(program):
        def call(*arguments):
            if program is solve:
                threads.update({own["filepath"]: own for own in threadpool_info()})
            calls[program] = jax.tree.map(
                lambda x: np.array(x) if isinstance(x, jax.Array) else x, arguments
            )
            return program(*arguments)

        return call

    solve = evidence.solve
    for name, module in list(sys.modules.items()):
        if name.startswith(("madjax.learners.mad_gp.", "madjax.learners.logistic")):
            for key, value in vars(module).items():
                if isinstance(value, jax.stages.Wrapped):
                    programs.add(value)
                    monkeypatch.setattr(module, key, recording(value))
    scores(), baseline_scores()
    assert calls.keys() == programs and len(programs) > 15
    assert {own["num_threads"] for own in threads.values() if own["user_api"] == "blas"} == {1}
    for program, arguments in calls.items():
        text = jax.export.export(program, platforms=["cuda", "tpu"])(*arguments).mlir_module()
        assert all("HIGHEST" in line for line in re.findall(r"stablehlo.dot_general.*", text))
