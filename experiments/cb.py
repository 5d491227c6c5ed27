"""Class-balanced loss (Cui et al., 2019)."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("CB")
    config.weights = defaults.choice("class_balanced", beta=0.999, positives_only=False)
    return config
