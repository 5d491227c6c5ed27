"""The corpus that a config asks for."""

import logging
from collections.abc import Sequence
from pathlib import Path

import filelock
from ml_collections import ConfigDict

from madjax import cli, hosts
from madjax.corpus import simulate
from madjax.corpus.corpus import Corpus
from madjax.corpus.reading import Reading, read_corpus
from madjax.corpus.utterances import ANNOTATIONS, UTTERANCES
from madjax.errors import InputError

log = logging.getLogger(__name__)


def load_corpus(config: ConfigDict) -> Corpus:
    folder = Path(config.data).expanduser() if config.data else _simulated_folder()
    how = Reading(**{field: config[field] for field in Reading._fields})
    return read_corpus(folder, how, hosts.own_share())


def load_shared_corpus(configs: Sequence[ConfigDict]) -> Corpus:
    """The one corpus that all of `configs` read."""
    for config in configs:
        for field in ("data", *Reading._fields):
            if config[field] != configs[0][field]:
                raise InputError(
                    f"{config.name} and {configs[0].name} differ in config.{field}; "
                    "the rows of a sweep share one corpus"
                )
    return load_corpus(configs[0])


def _simulated_folder() -> Path:
    folder = cli.cache_folder() / simulate.NAME
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not (folder / UTTERANCES).is_file():
            (folder / ANNOTATIONS).unlink(missing_ok=True)
            simulate.write_simulated(folder)
    log.info("No --config.data was given, so this uses the simulated corpus in %s.", folder)
    return folder
