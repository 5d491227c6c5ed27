"""Learns the share of annotators who chose each class."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("Soft labels")
    config.loss = defaults.choice("soft_cross_entropy")
    return config
