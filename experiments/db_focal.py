"""Distribution-balanced focal loss, with the COCO constants of Wu et al. (2020)."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("DB-focal")
    config.sampler = defaults.choice("class_aware", per_class=0, with_empty=False)
    config.weights = defaults.choice("rebalanced", alpha=0.1, beta=10.0, mu=0.2)
    config.loss = defaults.choice(
        "negative_tolerant", steepness=2.0, shift=0.025, gamma=2.0, scale=2.0
    )
    return config
