"""Empirical risk minimisation: plain training on the OR of the annotators' labels."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    return defaults.get_config("ERM")
