"""Logistic regression on each stream's mean frame, with its penalty chosen on val."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("Logistic regression")
    config.learner = defaults.choice("logistic")
    return config
