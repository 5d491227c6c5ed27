"""The matrix products of the transformer layer, in the precision that suits the device."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp


@jax.custom_vjp
def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    """`a @ b` for equal leading axes. Accelerators multiply in bfloat16 and add in float32.

    Setting `jax_default_matmul_precision` overrides that.
    """
    return _product(a, b)


def _by_rows(x: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    return matmul(x.reshape(-1, x.shape[-1]), kernel).reshape(*x.shape[:-1], -1)


Dense = partial(nn.Dense, dot_general=_by_rows)


@jax.jit
def _product(a: jax.Array, b: jax.Array) -> jax.Array:
    def halved(a: jax.Array, b: jax.Array) -> jax.Array:
        return jax.lax.dot_general(
            a.astype(jnp.bfloat16),
            b.astype(jnp.bfloat16),
            (((a.ndim - 1,), (b.ndim - 2,)), (tuple(range(a.ndim - 2)),) * 2),
            preferred_element_type=a.dtype,
        )

    if jax.config.values["jax_default_matmul_precision"]:
        return a @ b
    return jax.lax.platform_dependent(a, b, cpu=jnp.matmul, default=halved)


def _backward(operands: tuple[jax.Array, jax.Array], out: jax.Array) -> tuple[jax.Array, jax.Array]:
    """JAX's own rule would leave the gradient `out` in float32, and so slow both products."""
    a, b = operands
    return _product(out, b.mT), _product(a.mT, out)


matmul.defvjp(lambda a, b: (_product(a, b), (a, b)), _backward)
