"""Records of simulated answers, without any training."""

import numpy as np
from scipy.special import expit, softmax

from madjax.evaluation.calibration import no_calibration
from madjax.evaluation.decisions import decide
from madjax.evaluation.record import Record, describe_questions
from madjax.questions import Question, column_names


def simulated(count=120, names="abc", speakers="wxyz", seed=0, skill=2.0, **changes):
    """A multi-label question, a single-label one with "none", and a rating, on new speakers.

    Also gives the votes, each [items, 4, columns]; an item has the first `record.votes` of them.
    """
    rng, width = np.random.default_rng(seed), len(names)
    questions = [
        Question("ticks", "multi-label", tuple(names)),
        Question("choice", "single-label", tuple(names), none=True),
        Question("level", "rating", ()),
    ]
    signal = skill * rng.normal(size=(count, 2 * width + 1)) - 1
    chances = softmax(np.pad(signal[:, width:-1], [(0, 0), (0, 1)]), axis=1)
    ticks = rng.random((count, 5, width)) < expit(signal[:, None, :width])
    choices = rng.multinomial(1, chances[:, None], (count, 5))[..., :-1] == 1
    levels = signal[:, None, -1:] + rng.normal(size=(count, 5, 1))
    votes = rng.integers(1, 5, (count, 3))
    ticked, chosen, rated = (
        np.where(np.arange(4)[:, None] < votes[:, q, None, None], own[:, 1:], np.nan)
        for q, own in enumerate((ticks, choices, levels))
    )
    rule = no_calibration(2 * width + 1)
    found = decide(questions, rule, signal, None, np.ones_like(signal), np.zeros((count, 1, 1)))
    truth, speaker = np.hstack([ticks[:, 0], choices[:, 0]]), np.arange(count) % len(speakers)
    record = Record(
        questions=describe_questions(questions),
        aggregators=np.array(["auto", "auto", "mean"]),
        classes=np.array(column_names(questions)[:-1]),
        speakers=np.array(list(speakers)),
        annotators=np.array(["r"]),
        streams=np.array(["speech"]),
        items=np.arange(count).astype(str),
        split=np.full(count, "test"),
        fold=np.full(count, ""),
        speaker=speaker,
        person=speaker,
        familiar=np.zeros(count, bool),
        gold=np.zeros((count, 3), bool),
        votes=votes,
        ticks=np.nansum(np.concatenate([ticked, chosen], axis=-1), axis=1).astype(int),
        rating_votes=np.stack([np.nanmean(rated, axis=1), np.nanvar(rated, axis=1)], axis=-1),
        answered=np.ones(truth.shape, bool),
        truth=truth,
        logits=found.logits[:, :-1],
        thresholds=found.thresholds[:, :-1],
        probabilities=found.estimates[:, :-1],
        rating_truth=levels[:, 0],
        ratings=np.stack([found.estimates, found.low, found.high], axis=-1)[:, -1:],
        bias_logits=np.zeros((0, 2 * width)),
        attention=found.attention,
        usual_labels=truth.mean(axis=0),
        usual_ratings=np.array([-1.0]),
        training_positives=np.ones((len(speakers), 2 * width)),
        pairs=np.array([[0, 0]]),
        pair_votes=np.ones(1),
        pair_labels=np.ones((1, 2 * width)),
    )
    return record._replace(**changes), (ticked, chosen, rated)
