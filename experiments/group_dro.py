"""Group DRO (Sagawa et al., 2020) over speakers, on speaker-balanced batches."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("Group DRO")
    config.sampler = defaults.choice("speaker_balanced")
    config.reweighting = defaults.choice("dro", step=0.01)
    return config
