"""Which streams `extract` makes, and with which encoders."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
lazy import pandas as pd

from madjax.errors import InputError, some_of
from madjax.flags import override
lazy from madjax.corpus.features import matching
lazy from madjax.corpus.store import Encoder
lazy from madjax.corpus.utterances import STREAM_COLUMNS

log = logging.getLogger(__name__)

# Each stream's part of the config.
KINDS = {"speech": "speech", "video": "video", "listener_video": "video", "text": "text"}


def get_extraction_config() -> ConfigDict:
    config = ConfigDict()
    config.speech = {"encoder": "openai/whisper-base", "frame_rate": 5.0}
    config.video = {
        "encoder": "timm/mobilenetv3_small_100.lamb_in1k",
        "frame_rate": 5.0,
        "crop_faces": True,
    }
    config.text = {"encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
    for kind in config:
        config[kind].precision = ""  # float32 on a CPU and bfloat16 elsewhere, unless JAX is told
        config[kind].depth = 0  # the layer at which to stop; 0 for the last
        config[kind].layers = True  # whether to keep summaries of several layers
    return config.lock()


def possible_streams(utterances: pd.DataFrame) -> list[str]:
    return [n for n, c in STREAM_COLUMNS.items() if c in utterances and any(utterances[c])]


def choose_streams(
    corpus: Path, utterances: pd.DataFrame, patterns: str, stored: Mapping[str, Encoder]
) -> list[str]:
    """Those with a column that fit `patterns`, apart from the ones that hold the user's arrays."""
    filled = possible_streams(utterances)
    if not filled:
        raise InputError(
            f"{corpus}: utterances.csv names no audio, video or text; give features with --arrays"
        )
    for pattern in patterns.split(","):
        if not matching(filled, pattern):
            raise InputError(
                f"{corpus}: no stream {pattern!r} can be made; utterances.csv has columns for "
                f"{some_of(filled)}"
            )
    chosen = matching(filled, patterns)
    own = [name for name in chosen if name in stored and not stored[name].weights]
    for name in own:
        if own == chosen or name in patterns.split(","):
            raise InputError(
                f"{corpus / 'features' / name}: holds {stored[name]}; move it away to encode the "
                f"column {STREAM_COLUMNS[name]!r}"
            )
        log.info("%s: left as it is, since it holds %s.", name, stored[name])
    return [name for name in chosen if name not in own]


def stream_settings(
    name: str, known: Mapping[str, Encoder], overrides: Mapping[str, str], precision: str = ""
) -> dict[str, Any]:
    """The flags, over what made this stream or else another of its kind, over the defaults.

    A `precision` that JAX was told to use counts as a flag.
    """
    config, kind = get_extraction_config(), KINDS[name]
    for other in (*known, name):
        if KINDS.get(other) == kind and other in known and known[other].weights:
            made = known[other]
            config[kind].update({"depth": 0} | made.settings, encoder=made.name)
            config[kind].update(precision=precision or made.precision, layers=bool(made.layers))
    return override(config, overrides)[kind].to_dict()
