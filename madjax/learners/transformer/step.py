"""The one training step: gradients accumulated over micro-batches and devices, then Adam."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh

from madjax.learners.transformer.batching.packing import Packed
from madjax.learners.transformer.forward import Params, Weights, apply, batch_outputs, sum_over_rows
from madjax.types import Array, Labels, Outputs, Rows, Scaling


class Recipe(NamedTuple):
    """What is fixed when the step compiles. Runs with equal recipes share the compilation."""

    model: nn.Module
    objective: Callable[[Outputs, Labels], jax.Array]
    select: Callable[[Array, Array, Array, Array], jax.Array] | None
    learning_rate: float
    reweigh: Callable[[Array, Array, Array, Array], tuple[jax.Array, jax.Array]] | None = None
    speakers: int = 0  # how many `reweigh` keeps a weight for

    @property
    def peers(self) -> int:
        return 1 if self.select is None else 2


class State(NamedTuple):
    step: Array
    key: jax.Array  # raw key data; the step count is folded in, so it never changes
    params: Params  # with a leading axis of P peers
    optimizer: optax.OptState
    scaling: tuple[Scaling, ...]
    speaker_weights: Array | None = None  # [speakers] as logs, if the recipe reweighs


class Batch(NamedTuple):
    packed: Packed
    labels: Labels  # [B, K]
    share: Array  # [B] each example's part in the mean loss; 0 for padding
    epoch: Array


class Progress(NamedTuple):
    """Batch means, for the logs."""

    loss: jax.Array
    gate: jax.Array
    positive_rate: jax.Array


# It runs once, and takes far longer to optimise than to run.
@partial(jax.jit, static_argnames="recipe", compiler_options={"xla_backend_optimization_level": 0})
def initial_state(recipe: Recipe, seed: int, rows: Rows, scaling: tuple[Scaling, ...]) -> State:
    dropout_key, params_key = jax.random.split(jax.random.key(seed))
    params = jax.vmap(lambda key: recipe.model.init(key, rows, scaling)["params"])(
        jax.random.split(params_key, recipe.peers)
    )
    optimizer = optax.adam(recipe.learning_rate).init(params)
    weights = None if recipe.reweigh is None else jnp.zeros(recipe.speakers)
    key = jax.random.key_data(dropout_key)
    return State(jnp.int32(0), key, params, optimizer, scaling, weights)


def batch_gradient(
    recipe: Recipe, weights: Weights, batch: Batch, salt: jax.Array | None, mesh: Mesh
) -> tuple[Params, Progress]:
    """The gradient of one network's mean loss. It does not depend on how the batch is packed."""

    def loss(params: Params, rows: Rows, shared: Any) -> tuple[jax.Array, Progress]:
        (_, scaling), labels, share, salt = shared
        outputs = apply(recipe.model, Weights(params, scaling), rows, salt)
        labels = jax.tree.map(lambda x: x.at[rows.example].get(mode="clip"), labels)
        share = share.at[rows.example].get(mode="fill", fill_value=0)
        each = Progress(
            recipe.objective(outputs, labels),
            jnp.mean(outputs.gate, -1),
            jnp.mean(outputs.logits > 0, -1),
        )
        progress = jax.tree.map(lambda x: (share * x).sum(), each)
        return progress.loss, progress

    def gradient(rows: Rows, shared: Any) -> tuple[Params, Progress]:
        return jax.grad(loss, has_aux=True)(shared[0].params, rows, shared)

    return sum_over_rows(gradient, batch.packed, (weights, batch.labels, batch.share, salt), mesh)


@partial(jax.jit, static_argnames=("recipe", "mesh"), donate_argnames="state")
def train_step(recipe: Recipe, state: State, batch: Batch, mesh: Mesh) -> tuple[State, Progress]:
    key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)
    salts = jax.random.bits(key, (recipe.peers,), jnp.uint32)

    def peer_gradient(peer: tuple[Params, jax.Array, jax.Array]) -> tuple[Params, Progress]:
        params, salt, share = peer
        weights = Weights(params, state.scaling)
        return batch_gradient(recipe, weights, batch._replace(share=share), salt, mesh)

    shares, state = _peer_shares(recipe, state, batch, salts, mesh)
    gradients, progress = jax.lax.map(peer_gradient, (state.params, salts, shares))
    updates, optimizer = optax.adam(recipe.learning_rate).update(gradients, state.optimizer)
    params = optax.apply_updates(state.params, updates)
    state = state._replace(step=state.step + 1, params=params, optimizer=optimizer)
    return state, jax.tree.map(jnp.mean, progress)


def _peer_shares(
    recipe: Recipe, state: State, batch: Batch, salts: jax.Array, mesh: Mesh
) -> tuple[Array, State]:
    """Each peer's weight [P, B] on each example, chosen with the whole batch in view."""
    if recipe.select is None and recipe.reweigh is None:
        return batch.share[None], state

    def judge(peer: tuple[Params, jax.Array]) -> tuple[jax.Array, Array]:
        weights, size = Weights(peer[0], state.scaling), len(batch.share)
        outputs = batch_outputs(recipe.model, weights, batch.packed, peer[1], size, mesh)
        return recipe.objective(outputs, batch.labels), outputs.logits

    losses, logits = jax.lax.map(judge, (state.params, salts))
    present = batch.share > 0
    if recipe.select is not None:
        kept = recipe.select(losses, logits, present, batch.epoch) * batch.share
        return kept / kept.sum(axis=1, keepdims=True), state
    speaker, weights = batch.labels.speaker, state.speaker_weights
    assert recipe.reweigh is not None and speaker is not None and weights is not None
    share, weights = recipe.reweigh(losses[0] / logits.shape[-1], speaker, present, weights)
    return share[None], state._replace(speaker_weights=weights)
