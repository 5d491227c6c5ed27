"""How programs that fit small models are compiled."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax


def compiled(function: Callable[..., Any], light: bool = False, **options: Any) -> Any:
    """`jax.jit`, with products in full float32. By default accelerators round their inputs.

    Compiling is most of a small corpus's first run, so XLA optimises little, and not at all for a
    `light` program, which runs too briefly to repay it. A compiled function cannot call another.
    """

    @wraps(function)
    def exact(*arguments: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments)

    effort = {"xla_backend_optimization_level": 0 if light else 1}
    return jax.jit(exact, compiler_options=effort, **options)
