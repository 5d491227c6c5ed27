"""Class-balanced focal loss (Cui et al., 2019)."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("CB-focal")
    config.weights = defaults.choice("class_balanced", beta=0.999, positives_only=False)
    config.loss = defaults.choice("focal", gamma=2.0)
    return config
