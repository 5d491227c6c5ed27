"""Focal loss (Lin et al., 2017)."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("focal")
    config.loss = defaults.choice("focal", alpha=0.25, gamma=2.0)
    return config
