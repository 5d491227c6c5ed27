"""Every default. An experiment starts from `get_config` and changes what it needs."""

from typing import Any

from ml_collections import ConfigDict, FieldReference


def choice(name: object, **options: Any) -> ConfigDict:
    """A learner, or an entry of a method axis: a built-in name or your own, with its options."""
    return ConfigDict({"name": name, **options})


def get_config(name: str = "ERM", learner: ConfigDict | None = None) -> ConfigDict:
    """Without a `learner`: plain training of the transformer of Shinoda et al. (2024)."""
    config = ConfigDict()
    config.name = name  # the row's name in reports

    config.data = ""  # a corpus folder; empty for the simulated corpus
    config.streams = "*"  # comma-separated names or patterns
    config.kind = ""  # KIND, or QUESTION=KIND, joined by commas; empty for what the votes show
    config.skip_missing = False  # whether to leave out labelled items that have no features
    config.speaker_column = "speaker"
    config.split_column = "split"  # empty, or absent from the corpus, for a seeded split
    config.split_seed = 0
    config.folds = FieldReference("", object)  # cross-validation: a column, or a number of folds
    # The aggregator that gives the training labels. "any" is OR, which only multi-label data has.
    config.targets = "any"
    config.eval_targets = ""  # the one that gives val and test labels; empty for the same

    config.seed = 0
    config.learner = learner or choice("transformer")
    if learner is None:
        _add_transformer(config)
    return config.lock()


def _add_transformer(config: ConfigDict) -> None:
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


SHARED = tuple(get_config(learner=choice("")))  # the fields that every learner's run reads
# Fields that change no result, or only through what is read, so that a run may resume with others.
INCIDENTAL = ("data", "kind", "skip_missing", "micro_batch_tokens", "checkpoint_steps")
