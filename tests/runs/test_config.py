from functools import partial

import pytest

from madjax.config import choice
from madjax.errors import InputError
from madjax.flags import load_config, override
from madjax.learners.choice import choose_learner
from madjax.learners.transformer import axes
from madjax.methods.losses import focal
from tests.support import experiment


def build_method(config):
    return axes.build_method(choose_learner(config).options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epochs": "0"}, "config.epochs is 0; it must be at least 1"),
        ({"model.dropout": "1"}, "below 1"),
        ({"learning_rate": "nan"}, "config.learning_rate is nan"),
        ({"model.heads": "3"}, "multiple of config.model.heads"),
        ({"loss.name": "hinge"}, "config.loss.name is 'hinge'; choose 'cross_entropy'"),
        ({"ensemble.form": "logodds"}, "choose 'printed', 'log_odds'"),
        ({"bias.annotator": "False", "bias.speaker": "false"}, "the annotator or the speaker"),
        ({"bias.speaker": "nope"}, "must be bool"),
        ({"ensemble.smooth": "0.1"}, "did you mean 'ensemble.smoothing'"),
        ({"ensemble.entropy": "much"}, "cannot be the text 'much'"),
        ({"loss.name": "focal", "loss.alpha": "25"}, "config.loss.alpha is 25"),
        ({"model": "big"}, "unknown config field 'model'"),
    ],
)
def test_wrong_values_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        build_method(override(experiment("mad_lm"), changes))


def test_unknown_fields_and_half_an_ensemble_are_refused_in_python_too():
    config = experiment("erm")
    config.loss = choice("focal", gama=1.0)
    with pytest.raises(InputError, match=r"did you mean 'loss\.gamma'"):
        build_method(config)
    config.loss, config.bias = choice("focal"), choice("ids")
    with pytest.raises(InputError, match="set both or neither"):
        build_method(config)
    config.unlock().epoch = 3
    with pytest.raises(InputError, match="unknown config field 'epoch'"):
        build_method(config)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("best", {"epochs": "10"}, "config.epochs is the transformer's"),
        ("best", {"model.width": "8"}, "config.model.width is the transformer's"),
        ("best", {"learner.depth": "2"}, "config.learner.depth is not read by 'mad_gp'"),
        ("best", {"learner.votes": "2"}, "config.learner.votes"),
        ("erm", {"learner.votes": "0"}, "config.learner.votes is not read by 'transformer'"),
        ("erm", {"learner.name": "logistic", "epochs": "3"}, "config.epochs is set, and the"),
        ("focal", {"learner.name": "mad_gp"}, "'mad_gp' does not read it"),
    ],
)
def test_a_setting_that_the_learner_ignores_is_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        choose_learner(override(experiment(name), changes))


def test_a_learner_set_on_the_default_config_is_the_same_run():
    config = experiment("erm", targets="auto")
    config.name, config.learner = "MAD-GP", choice("mad_gp")
    assert choose_learner(config).config == choose_learner(experiment("best")).config


def test_flags_reach_options_that_the_config_does_not_list():
    flags = {
        "weights.name": "class_balanced",
        "weights.positives_only": "true",
        "weights.beta": ".9",
    }
    weights = build_method(override(experiment("erm"), flags)).weights
    assert weights.keywords == {"positives_only": True, "beta": 0.9}


def test_settings_that_a_run_could_not_record_are_refused():
    config = experiment("erm")
    for function in (partial(focal, gamma=1.0), lambda *x: config.seed * focal(*x)):
        config.loss = choice(function)
        with pytest.raises(InputError, match="takes a plain function"):
            build_method(config)


def test_a_misspelt_field_in_a_config_file_is_named(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "from madjax import config\n"
        "def get_config():\n    c = config.get_config()\n    c.epoch = 3\n    return c\n"
    )
    with pytest.raises(InputError, match=r"mine\.py: .*\"epoch\" does not exist"):
        load_config(path)
