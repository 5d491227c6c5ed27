"""The transformer as a learner. It imports its trainer on use, since prediction needs none."""

import numpy as np

from madjax.learners.contract import Learner, Model, Scores, Setting, Training, Utterances
from madjax.learners.transformer.axes import Options, unsuited
from madjax.learners.transformer.batching.row_plan import plan_prediction
from madjax.learners.transformer.forward import Weights, infer
from madjax.learners.transformer.network.classifiers import Fusion
from madjax.questions import Question
from madjax.types import Scaling
lazy from madjax.learners.transformer.fitting import fit_network


def fit(options: Options, utterances: Utterances, training: Training, setting: Setting) -> Model:
    return fit_network(options, utterances, training, setting)


def predict(
    model: Model, questions: tuple[Question, ...], utterances: Utterances, items: np.ndarray
) -> Scores:
    network = Fusion(sum(question.width for question in questions), **model.sizes)
    scaling = tuple(Scaling(**model.arrays["scaling"][name]) for name in utterances.streams)
    plan = plan_prediction(list(utterances.streams.values()))
    outputs = infer(network, Weights(model.arrays["params"], scaling), plan, items)
    centre, unit = model.arrays.get("rating_scale", (0, 1))
    return Scores(centre + unit * outputs.logits, attention=outputs.attention)


LEARNER = Learner(Options, fit, predict, all_hosts=True, top_level=True, unsuited=unsuited)
