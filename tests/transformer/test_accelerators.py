"""What can be checked of a GPU or TPU without one."""

import re

import jax
import numpy as np
import pytest

from madjax.learners.choice import choose_learner
from madjax.learners.transformer.axes import build_method
from madjax.learners.transformer.batching import row_plan
from madjax.learners.transformer.batching.packing import pack, sample_row
from madjax.learners.transformer.forward import Weights, apply
from madjax.learners.transformer.network.classifiers import Fusion
from madjax.learners.transformer.step import Batch, Recipe, initial_state, train_step
from madjax.types import Labels, Scaling
from tests.support import experiment, ragged

RNG = np.random.default_rng(0)
STREAMS = [ragged(RNG, RNG.integers(1, 30, 100), 384) for _ in range(2)]
SCALING = (Scaling(np.zeros(384, "f4"), np.ones(384, "f4")),) * 2
MODEL = Fusion(8, **experiment("erm").model)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize("name", ["mad_lm", "co_teaching_plus", "group_dro"])
def test_the_step_lowers_with_whole_tiles_and_bfloat16_products(name, platform, monkeypatch):
    monkeypatch.setattr(row_plan, "sizes_for", lambda _, real=row_plan.sizes_for: real(platform))
    method, plan = (
        build_method(choose_learner(experiment(name)).options),
        row_plan.plan_rows(STREAMS, 100),
    )
    recipe = Recipe(MODEL, method.objective, method.select, 1e-3, method.reweigh, 3)
    labels = Labels(*np.zeros((4, 100, 8), "f4"), speaker=np.zeros(100, np.int32))
    batch = Batch(pack(plan, np.arange(100)), labels, np.ones(100, "f4"), np.int32(0))
    state = initial_state.eval_shape(recipe, 0, sample_row(STREAMS), SCALING)
    exported = jax.export.export(train_step, platforms=[platform])(recipe, state, batch, plan.mesh)

    assert exported.platforms == (platform,) and exported.nr_devices == 2
    assert all(sum(shape.sections) % 128 == 0 for shape in plan.shapes)
    tokens = plan.shapes[0].rows * sum(plan.shapes[0].sections)
    feed_forward = rf"dot_general.*\(tensor<{tokens}x256x(\w+)>, tensor<256x512x(\w+)>\).*x(\w+)>"
    assert set(re.findall(feed_forward, exported.mlir_module())) == {("bf16", "bf16", "f32")}
    assert "all_reduce" in exported.mlir_module()


def test_bfloat16_products_give_nearly_the_float32_gradient(monkeypatch):
    """Runs the accelerators' branch on the CPU."""
    rows = jax.tree.map(lambda x: x[0], pack(row_plan.plan_rows(STREAMS, 4), np.arange(4))[0].rows)
    shapes = jax.eval_shape(MODEL.init, jax.random.key(0), rows, SCALING)["params"]
    params = jax.tree.map(lambda x: RNG.normal(0, 0.05, x.shape).astype("f4"), shapes)

    def gradient():
        def loss(params):
            return jax.nn.softplus(apply(MODEL, Weights(params, SCALING), rows, None).logits).sum()

        return np.concatenate(jax.tree.leaves(jax.jit(jax.grad(loss))(params)), axis=None)

    def widened(a, b, *rest, real=jax.lax.dot_general, **options):
        """XLA has no such product for a CPU; this one is equal."""
        return real(a.astype("f4"), b.astype("f4"), *rest, **options)

    exact = gradient()
    monkeypatch.setattr(jax.lax, "dot_general", widened)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *args, cpu, default: default(*args))
    jax.clear_caches()
    try:
        error = np.linalg.norm(gradient() - exact) / np.linalg.norm(exact)
    finally:
        jax.clear_caches()
    assert 1e-4 < error < 0.02
