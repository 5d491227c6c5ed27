"""Ensembles: how the classifier is combined with a frozen bias model, during training only.

Each returns the logits [..., K] to take the loss on, and a penalty [...] to add to it.
"""

from typing import Literal

import jax
import jax.numpy as jnp

from madjax.types import Array, Outputs

Form = Literal["printed", "log_odds"]
type Combined = tuple[Array, Array | float]

_LEAST_PROBABILITY = 1e-6


def alone(outputs: Outputs, bias: Array) -> Combined:
    """No ensemble."""
    return outputs.logits, 0.0


def product_of_experts(
    outputs: Outputs, bias: Array, *, form: Form = "printed", smoothing: float = 0.0
) -> Combined:
    """Equation 1 of Shinoda et al., sigmoid(log p + log b).

    The `log_odds` form is that of Clark et al. (2019), sigmoid(logit p + logit b). `smoothing` is
    added to b and to 1 - b.
    """
    own, lean = _terms(outputs.logits, bias, form, smoothing)
    return own + lean, 0.0


def learned_mixin(
    outputs: Outputs,
    bias: Array,
    *,
    form: Form = "printed",
    gate: Literal["per_class", "shared"] = "per_class",
    smoothing: float = 0.0,
    entropy: float = 0.0,
) -> Combined:
    """Equation 2 of Shinoda et al., sigmoid(log p + g log b), with a learned gate g >= 0.

    Clark et al. use the `log_odds` form and one `shared` gate. Their `entropy` penalty on the gated
    bias keeps g from collapsing to 0.
    """
    own, lean = _terms(outputs.logits, bias, form, smoothing)
    lean = lean * (outputs.gate if gate == "per_class" else outputs.gate[..., :1])
    uncertainty = jax.nn.softplus(lean) - lean * jax.nn.sigmoid(lean)
    return own + lean, entropy * uncertainty.mean(axis=-1)


def _terms(logits: Array, bias: Array, form: Form, smoothing: float) -> tuple[Array, jax.Array]:
    """The classifier's term and the bias model's."""
    yes, no = (jnp.log(jnp.maximum(b + smoothing, _LEAST_PROBABILITY)) for b in (bias, 1 - bias))
    return (jax.nn.log_sigmoid(logits), yes) if form == "printed" else (logits, yes - no)
