"""The networks, as Flax Linen modules: pure functions of their parameters."""
