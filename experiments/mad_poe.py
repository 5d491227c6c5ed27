"""MAD-PoE: Equation 1 of Shinoda et al. (2024)."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("MAD-PoE")
    config.bias = defaults.choice("ids", annotator=True, speaker=True)
    config.ensemble = defaults.choice("product_of_experts", form="printed")
    return config
