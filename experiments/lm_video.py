"""LearnedMixin (Clark et al., 2019) with a video-only bias model."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config("LM (video-only)")
    config.bias = defaults.choice("streams", streams="*video*")
    config.ensemble = defaults.choice(
        "learned_mixin", form="log_odds", gate="shared", smoothing=0.0, entropy=0.0
    )
    return config
