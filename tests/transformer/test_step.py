import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from madjax.hosts import device_mesh
from madjax.learners.choice import choose_learner
from madjax.learners.transformer.axes import build_method
from madjax.learners.transformer.batching.packing import pack, sample_row
from madjax.learners.transformer.batching.placement import RowShape
from madjax.learners.transformer.batching.row_plan import plan_rows
from madjax.learners.transformer.forward import Weights, batch_outputs, infer
from madjax.learners.transformer.network.classifiers import Fusion
from madjax.learners.transformer.network.layers import dropout, scramble, sinusoids
from madjax.learners.transformer.step import (
    Batch,
    Recipe,
    batch_gradient,
    initial_state,
    train_step,
)
from madjax.types import Labels, Scaling
from tests.support import experiment, ragged

RNG = np.random.default_rng(0)
# One utterance lacks a stream, and one needs a longer row than the others.
STREAMS = [ragged(RNG, [3, 9, 1, 300, 5, 2, 7], 4), ragged(RNG, [2, 4, 0, 20, 1, 1, 6], 3)]
SCALING = tuple(Scaling(np.full(w, 0.1, "f4"), np.full(w, 2, "f4")) for w in (4, 3))
ITEMS = np.array([5, 3, 0, 2, 6, 1, 4, 0])
TARGETS = (RNG.random((8, 2)) < 0.5).astype("f4")
LABELS = Labels(TARGETS, *RNG.uniform(0.1, 0.9, (3, 8, 2)).astype("f4"))
MODEL = Fusion(classes=2, width=8, heads=2, hidden=12, dropout=0.2)
PACKED = plan_rows(STREAMS, 8, micro_batch_tokens=16)
PADDED = PACKED._replace(shapes=(RowShape((300, 20), 1, 8, 1),), shape_of=np.zeros(7, int))


def recipe():
    method = build_method(choose_learner(experiment("mad_lm")).options)
    return Recipe(MODEL, method.objective, method.select, 1e-2)


def batch(plan):
    return Batch(pack(plan, ITEMS), LABELS, np.full(8, 1 / 8, "f4"), np.int32(0))


def start(recipe):
    state = initial_state(recipe, 0, sample_row(STREAMS), SCALING)
    return jax.device_put(state, jax.NamedSharding(device_mesh(), jax.P()))


def assert_close(ours, theirs):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=3e-5), ours, theirs)


@pytest.fixture(scope="module")
def weights():
    rng = np.random.default_rng(1)
    params = jax.device_get(start(recipe()).params)
    return Weights(jax.tree.map(lambda p: p[0] + rng.normal(0, 0.1, p[0].shape), params), SCALING)


def reference(params, item):
    """One utterance with no masks, through Flax's own attention: logits, gate and weights."""

    def dense(p, x):
        return x @ p["kernel"] + p["bias"]

    tokens = []
    for index, (stream, (mean, factor)) in enumerate(zip(STREAMS, SCALING, strict=True)):
        x = dense(params[f"stream_{index}"], (stream.item(item) - mean) * factor)
        tokens.append(x + sinusoids(len(x), 8))
    x, layer = jnp.concatenate(tokens), params["layer"]
    q, k, v = (dense(layer[name], x).reshape(-1, 2, 4) for name in ("query", "key", "value"))
    x += dense(layer["mix"], nn.dot_product_attention(q, k, v).reshape(-1, 8))
    x = nn.LayerNorm().apply({"params": layer["attention_norm"]}, x)
    x += dense(layer["contract"], nn.relu(dense(layer["expand"], x)))
    x = nn.LayerNorm().apply({"params": layer["output_norm"]}, x)
    pooled = nn.softmax(x @ params["pooling"]["query"]) @ x
    gate = nn.softplus(dense(params["gate"], pooled))
    return dense(params["head"], pooled), gate, nn.dot_product_attention_weights(q, k).mean(0)


def test_packed_outputs_match_an_unbatched_reference(weights):
    outputs = infer(MODEL, weights, plan_rows(STREAMS, 2), np.array([1, 2, 6]))
    for place, item in enumerate([1, 2, 6]):
        logits, gate, attention = jax.jit(reference, static_argnums=1)(weights.params, item)
        parts = slice(STREAMS[0].length[item]), slice(STREAMS[0].length[item], None)
        by_stream = np.array([[np.asarray(attention)[q, k].sum() for k in parts] for q in parts])
        assert_close([x[place] for x in outputs[:3]], [logits, gate, by_stream])


def test_an_utterance_without_tokens_takes_nothing_from_its_neighbours(weights):
    streams = [stream._replace(length=stream.length * (np.arange(7) > 0)) for stream in STREAMS]
    logits = infer(MODEL, weights, plan_rows(streams, 2), np.array([0, 1])).logits
    assert_close(logits[0], weights.params["head"]["bias"])


@pytest.mark.parametrize("salt", [None, np.uint32(7)], ids=["plain", "dropout"])
def test_packed_and_padded_batches_give_one_loss_and_gradient(weights, salt):
    def padded_loss(params):
        rows = jax.tree.map(lambda x: x[0], batch(PADDED).packed[0].rows)
        outputs = MODEL.apply({"params": params}, rows, SCALING, salt)
        labels = jax.tree.map(lambda x: x[rows.example], LABELS)
        return recipe().objective(outputs, labels).mean()

    loss, gradient = jax.jit(jax.value_and_grad(padded_loss))(weights.params)
    packed, progress = jax.jit(batch_gradient, static_argnums=(0, 4))(
        recipe(), weights, batch(PACKED), salt, device_mesh()
    )
    assert_close((progress.loss, packed), (loss, gradient))


def test_the_step_is_traced_once_whatever_the_lengths():
    traces = []

    def objective(outputs, labels):
        traces.append(1)
        return recipe().objective(outputs, labels)

    counting = recipe()._replace(objective=objective)
    state = start(counting)
    for items in ([0], [3, 1], [1] * 8, [2, 5, 6]):
        drawn = batch(PACKED)._replace(packed=pack(PACKED, np.array(items)))
        state, _ = train_step(counting, state, drawn, device_mesh())
    assert len(traces) == len(PACKED.shapes) == 2


def test_a_rare_long_row_is_computed_only_inside_its_loop(weights):
    plan = plan_rows([ragged(RNG, [3] * 99 + [304], 4), ragged(RNG, [0] * 100, 3)], 8)
    packed, tokens = pack(plan, np.arange(8)), sum(plan.shapes[-1].sections)
    program = batch_outputs.lower(MODEL, weights, packed, None, 8, plan.mesh).compile().as_text()
    called, _, always_run = program.partition("ENTRY")
    attention = f"{tokens},{tokens}]"
    assert attention in called and attention not in always_run


def test_dropout_is_unbiased_and_its_masks_are_independent():
    noise, ones = scramble(np.arange(2000)), np.ones((2000, 64))
    first, second = (np.asarray(dropout(ones, noise, 0.25, site)) for site in (0, 1))
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert np.abs(np.corrcoef(np.hstack([first, second]).T) - np.eye(128)).max() < 0.11
