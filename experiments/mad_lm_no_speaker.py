"""MAD-LM whose bias model sees only the annotator, and predicts their labels."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("MAD-LM w/o speaker ID")
    config.bias = defaults.choice("ids", annotator=True, speaker=False)
    config.ensemble = defaults.choice("learned_mixin", form="printed")
    return config
