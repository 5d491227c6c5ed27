"""Rebalanced cross-entropy on class-aware batches (Wu et al., 2020)."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("R-BCE")
    config.sampler = defaults.choice("class_aware", per_class=0, with_empty=False)
    config.weights = defaults.choice("rebalanced", alpha=0.1, beta=10.0, mu=0.2)
    return config
