"""MAD-LM whose bias model sees only the speaker, and predicts the OR label."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("MAD-LM w/o annotator ID")
    config.bias = defaults.choice("ids", annotator=False, speaker=True)
    config.ensemble = defaults.choice("learned_mixin", form="printed")
    return config
