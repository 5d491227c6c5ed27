"""MAD-LM: Equation 2 of Shinoda et al. (2024). For log-odds, --config.ensemble.form=log_odds."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("MAD-LM")
    config.bias = defaults.choice("ids", annotator=True, speaker=True)
    config.ensemble = defaults.choice("learned_mixin", form="printed")
    return config
