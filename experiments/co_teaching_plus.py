"""Co-teaching+ (Yu et al., 2019). The first of the two networks is scored."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("Co-teaching+")
    config.selection = defaults.choice(
        "co_teaching_plus", noise_rate=0.2, ramp_epochs=5, warmup_epochs=1
    )
    return config
