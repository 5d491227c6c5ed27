"""MAD-GP on `benchmarks.gp_speed`'s arrays, in a process of its own. It prints its R²."""

import sys
from pathlib import Path

import numpy as np

from madjax import cli
lazy from madjax.learners.contract import Setting, Training, Utterances
lazy from madjax.learners.mad_gp import learner
lazy from madjax.learners.mad_gp.options import Options
lazy from madjax.questions import RATING, Question
lazy from madjax.types import Context, Ragged


def main() -> None:
    stored = np.load(sys.argv[1])
    answers, size = stored["answers"][:, None], int(stored["training"])
    each, questions = np.arange(len(answers)), (Question("level", RATING, ()),)
    halves = zip("ab", np.hsplit(stored["values"], 2), strict=True)
    streams = {name: Ragged(own, each, np.ones_like(each)) for name, own in halves}
    utterances = Utterances(streams, Context(each[:, None], np.zeros(len(each))))
    rows, known = each[:size], answers[:size]
    training = Training(questions, rows, known, known, 0 * known, (), 0 * rows, 0 * rows, rows)
    setting = Setting(0, Path(), None, rows[:0], known[:0], np.zeros((0, 3), int))
    model = learner.fit(Options(), utterances, training, setting)
    errors = learner.predict(model, questions, utterances, each[size:]).values - answers[size:]
    print(1 - np.mean(errors**2) / answers[size:].var())


if __name__ == "__main__":
    cli.run(main)
