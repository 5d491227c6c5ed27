"""Every default. An experiment starts from `get_config` and changes what it needs."""

from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict


def choice(name: str | Callable[..., Any], **options: Any) -> ConfigDict:
    """One entry of a method axis: a built-in name, or your own function, with options."""
    return ConfigDict({"name": name, **options})


def get_config(name: str = "ERM") -> ConfigDict:
    """Plain training, with the model and schedule of Shinoda et al. (2024)."""
    config = ConfigDict()
    config.name = name  # the row's name in reports

    config.data = ""  # a corpus folder; empty for the simulated corpus
    config.streams = "*"  # comma-separated names or patterns
    config.speaker_column = "speaker"
    config.split_column = "split"  # empty, or absent from the corpus, for a seeded split
    config.split_seed = 0
    config.targets = "any"  # the aggregator that gives the training labels; "any" is OR
    config.eval_targets = ""  # the one that gives val and test labels; empty for the same

    config.seed = 0
    config.learner = choice("transformer")  # The fields below are the transformer's alone.

    config.epochs = 10
    config.batch_size = 100
    config.learning_rate = 1e-3
    config.model = ConfigDict({"width": 256, "heads": 4, "hidden": 512, "dropout": 0.1})

    config.loss = choice("cross_entropy")
    config.weights = choice("uniform")
    config.sampler = choice("shuffle")
    config.bias = choice("none")
    config.ensemble = choice("none")
    config.selection = choice("none")
    config.reweighting = choice("none")
    config.annotator_layer = "none"

    config.micro_batch_tokens = 0  # per device and accumulation step; 0 suits it to the device
    config.checkpoint_steps = 100
    return config.lock()


# Fields that change no result, so that a run may resume with other values.
INCIDENTAL = ("data", "micro_batch_tokens", "checkpoint_steps")
