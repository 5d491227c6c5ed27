"""Small corpora, configs and commands for tests."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from madjax.corpus.writing import write_corpus
from madjax.files import read_arrays
from madjax.types import Ragged

TINY = {"model.width": 16, "model.hidden": 16, "model.heads": 2, "epochs": 2, "batch_size": 16}


def experiment(name, **changes):
    config = importlib.import_module(f"madjax.experiments.{name}").get_config()
    config.update_from_flattened_dict(changes)
    return config


def tiny(name, corpus, **changes):
    sizes = TINY if "epochs" in experiment(name) else {}
    return experiment(name, **sizes | {"data": str(corpus)} | changes)


def raw_scores(run):
    """By item and class, before calibration."""
    record = read_arrays(run / "evaluation.npz")
    return pd.DataFrame(expit(record["logits"]), record["items"], record["classes"])


def tiny_flags(corpus, **changes):
    return [f"--config.{name}={v}" for name, v in (TINY | {"data": corpus} | changes).items()]


def command_line(module, *arguments):
    return [sys.executable, "-m", f"madjax.{module}", *map(str, arguments)]


def command(module, *arguments, cwd=None, **environment):
    return subprocess.run(
        command_line(module, *arguments),
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
    )


def refusal(result):
    """The one line with which a command failed."""
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("error: ")
    return result.stderr.splitlines()[-1]


def ragged(rng, lengths, width):
    lengths = np.array(lengths)
    values = rng.normal(size=(lengths.sum(), width)).astype(np.float32)
    return Ragged(values, np.cumsum(lengths) - lengths, lengths)


def corpus_parts(sizes=(48, 16, 16)):
    """Simulated: `loud` shows in speech, `smile` in video. Only annotator b adds `odd`, to s0."""
    rng = np.random.default_rng(0)
    items = [f"{number:03}" for number in range(sum(sizes))]
    utterances = pd.DataFrame({"item": items, "speaker": [f"s{int(i) % 2}" for i in items]})
    utterances["split"] = np.repeat(["train", "val", "test"], sizes)
    shown = rng.random((len(items), 2)) < 0.4
    rows = []
    for item, speaker, flags in zip(items, utterances["speaker"], shown, strict=True):
        labels = list(np.array(["loud", "smile"])[flags])
        rows.append((item, "a", "|".join(labels)))
        rows.append((item, "b", "|".join(labels + ["odd"] * (speaker == "s0"))))
    arrays = {
        name: {
            item: rng.normal(3 * sign, 1, (rng.integers(1, 7), width))
            for item, sign in zip(items, shown[:, index], strict=True)
        }
        for index, (name, width) in enumerate([("speech", 5), ("video", 3)])
    }
    return utterances, pd.DataFrame(rows, columns=["item", "annotator", "labels"]), arrays


def make_corpus(folder, parts=None, encoder="test encoder"):
    write_corpus(folder, *(parts or corpus_parts()), encoder)
    return folder
