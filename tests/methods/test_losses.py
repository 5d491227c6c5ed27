"""The shipped configs against values and gradients from the methods' public code."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from jax.test_util import check_grads
from scipy.special import logit

from madjax.experiments.tables import METHODS
from madjax.learners.choice import choose_learner
from madjax.learners.transformer.axes import build_method
from madjax.methods import losses
from madjax.methods.weights import ClassCounts, count_classes, inverse_root
from madjax.types import Labels, Outputs
from tests.support import experiment

VECTORS = json.loads(Path(__file__).with_name("loss_vectors.json").read_text())
INPUT = {name: np.array(value, float) for name, value in VECTORS["inputs"].items()}
COUNTS = ClassCounts(INPUT["class_positive_counts"], int(INPUT["train_size"]))
SMOOTHING = 0.2689414213699951
VOC = {"weights.mu": 0.3, "loss.steepness": 5.0, "loss.shift": 0.01}
ROCHE = {"weights.mu": 0.9, "loss.shift": 0.05}
# Those of the first group are means over all entries; the ensembles' are sums over classes.
ENTRY_MEANS = {
    "bce": ("erm", {}),
    **{name: (name, {}) for name in ("rw", "focal", "cb", "cb_focal", "r_bce", "db", "db_focal")},
    "cb_beta0.9999": ("cb", {"weights.beta": 0.9999}),
    "cb_focal_beta0.9999": ("cb_focal", {"weights.beta": 0.9999}),
    "db_voc": ("db", VOC),
    "db_focal_voc": ("db_focal", VOC),
    "db_roche": ("db_focal", ROCHE | {"loss.gamma": 0.0, "loss.scale": 0.5}),
    "db_focal_roche": ("db_focal", ROCHE | {"loss.scale": 0.5}),
}
CLASS_SUMS = {
    "poe": ("poe_speech", {}),
    "poe_smoothed": ("poe_video", {"ensemble.smoothing": SMOOTHING}),
    "learned_mixin": ("lm_speech", {}),
    "learned_mixin_smoothed": ("lm_video", {"ensemble.smoothing": SMOOTHING}),
    "learned_mixin_h": ("lm_speech", {"ensemble.smoothing": SMOOTHING, "ensemble.entropy": 0.36}),
    "learned_mixin_per_class_gate": ("mad_lm", {"ensemble.form": "log_odds"}),
}
SUMS = {"asl": ("asl", {}), "asl_gamma_pos1": ("asl", {"loss.gamma_positive": 1.0})}


def example_losses(config, targets=INPUT["labels"], bias=INPUT["bias_probs"]):
    """A function of the logits and the gate before its softplus, and the labels to give it."""
    method = build_method(choose_learner(config).options)
    prior = np.broadcast_to(COUNTS.positives / COUNTS.total, targets.shape)
    labels = Labels(targets, method.weights(targets, COUNTS), prior, bias, vote_share=targets / 4)

    def each(logits, gate_pre, labels=labels):
        gate = jnp.broadcast_to(jax.nn.softplus(gate_pre).reshape(len(logits), -1), logits.shape)
        return method.objective(Outputs(logits, gate, None), labels)

    return each, labels


@pytest.mark.parametrize("case", ENTRY_MEANS | CLASS_SUMS | SUMS)
def test_value_and_gradient_match_public_code(case):
    name, changes = (ENTRY_MEANS | CLASS_SUMS | SUMS)[case]
    each, _ = example_losses(experiment(name, **changes))
    items, classes = INPUT["logits"].shape
    terms = items * classes if case in ENTRY_MEANS else items if case in CLASS_SUMS else 1
    gate = INPUT["gate_pre_per_class" if "per_class" in case else "gate_pre"]
    value, gradient = jax.value_and_grad(lambda z: each(z, gate).sum() / terms)(INPUT["logits"])
    expected = VECTORS["cases"][case]
    assert value == pytest.approx(expected["loss"], abs=1e-5)
    np.testing.assert_allclose(gradient, expected["grad_logits"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "gate"), [("mad_poe", "g_is_1"), ("mad_lm", "g_is_softplus_of_gate_pre_per_class")]
)
@pytest.mark.parametrize(
    ("changes", "reading"),
    [({}, "A_printed"), ({"ensemble.form": "log_odds"}, "D_logit_plus_logit_b")],
)
def test_equations_1_and_2(name, gate, changes, reading):
    each, _ = example_losses(experiment(name, **changes))
    value = each(INPUT["logits"], INPUT["gate_pre_per_class"]).mean()
    assert value == pytest.approx(VECTORS["equations"][gate][reading], abs=1e-5)
    check_grads(each, (INPUT["logits"], INPUT["gate_pre_per_class"]), order=1, eps=1e-2, rtol=1e-2)


@pytest.mark.parametrize("name", ["mad_poe", "mad_lm"])
def test_ensemble_losses_run_under_pmap(name):
    each, labels = example_losses(experiment(name))
    inputs = INPUT["logits"], INPUT["gate_pre_per_class"], labels
    shards = jax.tree.map(lambda x: x.reshape(jax.device_count(), -1, x.shape[1]), inputs)
    mean = jax.pmap(lambda *x: jax.lax.pmean(each(*x).mean(), "devices"), "devices")(*shards)
    np.testing.assert_allclose(mean, each(*inputs).mean(), rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in METHODS if "loss" in experiment(name)])
def test_one_example_without_labels_is_finite_at_the_extremes(name):
    each, _ = example_losses(experiment(name), np.zeros((1, 4)), np.array([[0.0, 1, 0, 1]]))
    extremes = np.array([[-100.0, -100, 100, 100]])
    result = jax.value_and_grad(lambda *x: each(*x).sum(), (0, 1))(extremes, extremes[:, ::-1])
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result))


@given(arrays(np.float32, (3, 2), elements=st.floats(-30, 30, width=32)), arrays(bool, (3, 2)))
def test_neutral_options_give_cross_entropy(logits, targets):
    labels = Labels(targets.astype(np.float32), 1.0, np.full((3, 2), 0.3), 0.5)
    plain = losses.cross_entropy(logits, labels)
    np.testing.assert_allclose(losses.focal(logits, labels, gamma=0.0), plain, rtol=1e-5)
    tolerant = losses.negative_tolerant(logits, labels, steepness=1.0, shift=0.0)
    np.testing.assert_allclose(tolerant, plain, rtol=1e-5)


@pytest.mark.parametrize("name", ["logit_adjusted", "soft_labels"])
def test_the_loss_is_least_where_its_method_says(name):
    """A class's prior is adjusted to 0.5; soft labels are fitted as they are."""
    rate = np.broadcast_to(COUNTS.positives / COUNTS.total, INPUT["labels"].shape)
    each, labels = example_losses(experiment(name), targets=rate)
    best = np.zeros(rate.shape) if name == "logit_adjusted" else logit(labels.vote_share)
    slope = jax.grad(lambda z: each(z, INPUT["gate_pre"]).sum())
    np.testing.assert_allclose(slope(best), 0, atol=1e-6)
    assert (slope(best + 0.1) > 0).all()


def test_targets_never_broadcast():
    with pytest.raises(ValueError, match="differ in shape"):
        losses.cross_entropy(np.zeros((3, 2)), Labels(np.zeros((3, 1)), 1, 0.5, 0.5))


def test_weights_on_positives_only_and_a_class_nobody_chose():
    targets = np.array([[1.0, 0], [0, 0], [0, 0], [0, 0]])
    weights = inverse_root(targets, count_classes(targets), positives_only=True)
    np.testing.assert_array_equal(weights, [[2, 1], [1, 1], [1, 1], [1, 1]])
