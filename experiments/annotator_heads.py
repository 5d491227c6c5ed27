"""A head per annotator (Davani et al., 2022), combined by noisy OR."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("Annotator heads")
    config.annotator_layer = "heads"
    return config
