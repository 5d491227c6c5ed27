"""CrowdLayer (Rodrigues and Pereira, 2018), as a scale and shift of the logit per annotator."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("CrowdLayer")
    config.annotator_layer = "crowd_layer"
    return config
