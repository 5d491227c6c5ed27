"""Re-weighting by the inverse square root of class frequency."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("RW")
    config.weights = defaults.choice("inverse_root", positives_only=False)
    return config
