"""Class-aware sampling (Shen et al., 2016)."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("CAS")
    config.sampler = defaults.choice("class_aware", per_class=0, with_empty=False)
    return config
