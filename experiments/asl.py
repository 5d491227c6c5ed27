"""The asymmetric loss (Ridnik et al., 2021), with the constants of its training script."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("ASL")
    config.loss = defaults.choice("asymmetric", gamma_negative=4.0, gamma_positive=0.0, margin=0.05)
    return config
