"""Co-teaching (Han et al., 2018). The first of the two networks is scored."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("Co-teaching")
    config.selection = defaults.choice("co_teaching", noise_rate=0.2, ramp_epochs=5)
    return config
