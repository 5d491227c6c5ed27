"""A simulated corpus, shaped like the private one of Shinoda et al. (2024).

Counts, groups and streams follow the paper. The constants below fill in what it leaves unsaid, and
were fixed before any method ran on the corpus. docs/corpora.md describes the process.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from madjax.answers.labels import join_labels
from madjax.corpus.writing import write_corpus

# Names the corpus in the cache and in its streams. Raise it with any change to the output.
NAME = "simulated-1"

SIZES = {"train": 3632, "val": 1070, "test": 2090}
CONVERSATIONS = {"train": 8, "val": 2, "test": 4}  # for each speaker
ANNOTATORS = 10
CLASSES = (
    "1_consideration",
    "2_ice_break",
    "3_topic_development",
    "4_topic_change",
    "5_honorifics",
    "6_nods",
    "7_sympathy",
    "8_persuasion",
)
# The share of utterances that some annotator marks: head classes 1, 4, 7; mid 3, 6, 8; tail 2, 5.
CLASS_RATES = (0.30, 0.05, 0.15, 0.30, 0.05, 0.15, 0.30, 0.15)
# Log-odds of a vote: head speakers 1, 5; mid 3, 4, 7; tail 2, 6, 8.
SPEAKER_FAVOUR = (0.6, -0.6, 0.0, 0.0, 0.6, -0.6, 0.0, -0.6)
BEHAVIOUR_EFFECT = 1.5
# Standard deviations of an annotator's bias: overall, by class, and by speaker and class.
BIAS_SPREADS = (0.5, 0.5, 0.8)
# Frames per second, width, and how strongly the behaviour shows.
STREAMS = {"speech": (4, 64, 0.6), "video": (2, 32, 0.4), "listener_video": (2, 32, 0.2)}
MEDIAN_SECONDS, LOG_SECONDS_SPREAD, SECONDS_RANGE = 2.5, 0.6, (0.3, 20.0)
BEHAVIOUR_VISIBLE = 0.5  # the share of frames in which a behaviour shows
SPEAKER_STYLE, CONVERSATION_STYLE, UTTERANCE_STYLE = 0.5, 0.2, 0.3  # against frame noise of 1


def write_simulated(folder: Path) -> None:
    rng = np.random.default_rng(0)
    utterances = _utterances()
    speaker = pd.factorize(utterances["speaker"], sort=True)[0]
    conversation = pd.factorize(utterances["conversation"])[0]
    behaviour = rng.normal(size=(len(utterances), len(CLASSES)))
    chosen = _votes(rng, behaviour, speaker)
    annotations = pd.DataFrame(
        {
            "item": np.repeat(utterances["item"].to_numpy(), ANNOTATORS),
            "annotator": [f"a{number + 1:02}" for number in range(ANNOTATORS)] * len(utterances),
            "labels": join_labels(chosen.reshape(-1, len(CLASSES)), CLASSES),
        }
    )
    seconds = rng.lognormal(np.log(MEDIAN_SECONDS), LOG_SECONDS_SPREAD, len(utterances))
    seconds = seconds.clip(*SECONDS_RANGE)
    arrays = {}
    for name, (rate, width, strength) in STREAMS.items():
        lengths = np.ceil(seconds * rate).astype(int)
        frames = _frames(rng, strength * behaviour, speaker, conversation, lengths, width)
        arrays[name] = dict(zip(utterances["item"], frames, strict=True))
    write_corpus(folder, utterances, annotations, arrays, NAME)


def _utterances() -> pd.DataFrame:
    rows = []
    for split, size in SIZES.items():
        for number in range(size):
            turn, speaker = divmod(number, len(SPEAKER_FAVOUR))
            conversation = f"s{speaker + 1}-{split}{turn % CONVERSATIONS[split]}"
            rows.append((f"{conversation}-{turn:03}", f"s{speaker + 1}", conversation, split))
    return pd.DataFrame(rows, columns=["item", "speaker", "conversation", "split"])


def _votes(rng: np.random.Generator, behaviour: np.ndarray, speaker: np.ndarray) -> np.ndarray:
    """Each annotator's labels [N, annotators, K]."""
    speakers, classes = len(SPEAKER_FAVOUR), len(CLASSES)
    shapes = (ANNOTATORS, 1), (ANNOTATORS, classes), (speakers, ANNOTATORS, classes)
    bias = np.reshape(SPEAKER_FAVOUR, (speakers, 1, 1))
    for spread, shape in zip(BIAS_SPREADS, shapes, strict=True):
        bias = bias + rng.normal(0, spread, shape)
    log_odds = BEHAVIOUR_EFFECT * behaviour[:, None] + bias[speaker]

    def excess(offset: float, k: int) -> float:
        return 1 - expit(-log_odds[..., k] - offset).prod(axis=1).mean() - CLASS_RATES[k]

    offsets = [brentq(excess, -20, 5, args=(k,)) for k in range(classes)]
    return rng.random(log_odds.shape) < expit(log_odds + offsets)


def _frames(
    rng: np.random.Generator,
    behaviour: np.ndarray,
    speaker: np.ndarray,
    conversation: np.ndarray,
    lengths: np.ndarray,
    width: int,
) -> list[np.ndarray]:
    """Each utterance's [time, width]: its behaviours along fixed directions, style and noise."""
    item = np.repeat(np.arange(len(lengths)), lengths)
    directions = rng.normal(0, width**-0.5, (len(CLASSES), width))
    visible = rng.random((len(item), len(CLASSES))) < BEHAVIOUR_VISIBLE
    frames = (behaviour[item] * visible / BEHAVIOUR_VISIBLE) @ directions
    for spread, owner in (
        (SPEAKER_STYLE, speaker[item]),
        (CONVERSATION_STYLE, conversation[item]),
        (UTTERANCE_STYLE, item),
        (1.0, np.arange(len(item))),
    ):
        frames += rng.normal(0, spread, (owner.max() + 1, width))[owner]
    return np.split(frames, np.cumsum(lengths)[:-1])
