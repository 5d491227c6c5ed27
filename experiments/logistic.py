"""Logistic regression on each stream's mean frame, with its penalty chosen on val."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    return defaults.get_config("Logistic regression", defaults.choice("logistic"))
