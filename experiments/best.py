"""MAD-GP, the recommended method. docs/best.md describes it."""

from ml_collections import ConfigDict

from madjax import config as defaults


def get_config() -> ConfigDict:
    config = defaults.get_config(
        "MAD-GP",
        defaults.choice(
            "mad_gp", votes=0.5, joint=True, speakers=True, context=True, own_threshold=0.5
        ),
    )
    config.targets = "auto"
    return config
