"""Product of experts (Clark et al., 2019) with a speech-only bias model."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("PoE (speech-only)")
    config.bias = defaults.choice("streams", streams="*speech*")
    config.ensemble = defaults.choice("product_of_experts", form="log_odds", smoothing=0.0)
    return config
