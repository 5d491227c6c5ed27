"""Logit adjustment (Menon et al., 2021), with each class's prior log-odds."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("Logit adjustment")
    config.loss = defaults.choice("logit_adjusted", tau=1.0)
    return config
