import json

import pandas as pd
import pytest

from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from tests.support import command, experiment


def test_from_real_audio_to_calibrated_predictions(real_data, tmp_path):
    """On every eighth speaker of speechocean762."""
    source, corpus = real_data / "speechocean762", tmp_path / "corpus"
    corpus.mkdir()
    (corpus / "audio").symlink_to(source / "audio")
    names = ("utterances.csv", "annotations.csv")
    tables = {name: pd.read_csv(source / name, dtype=str) for name in names}
    speakers = tables["utterances.csv"].set_index("item")["speaker"]
    kept = speakers.index[speakers.isin(speakers.unique()[::8])]
    for name, table in tables.items():
        table[table["item"].isin(kept)].to_csv(corpus / name, index=False)
    result = command(
        "data_tools.extract",
        corpus,
        "--streams=speech",
        "--config.speech.encoder=openai/whisper-tiny",
    )
    assert result.returncode == 0, result.stderr

    scores = {}
    for name in ("mad_lm", "best"):
        # Both on the OR labels, so that their scores can be compared.
        config = experiment(name, data=str(corpus), speaker_column="group", targets="any")
        run = train(config, tmp_path / name)
        scores[name] = test = json.loads((run / "metrics.json").read_text())["test"]
        assert test["map"] > test["label_rate"] + 0.25
        calibrated = predict(run, corpus).probabilities
        assert calibrated.mean(axis=None) == pytest.approx(test["label_rate"], abs=0.04)
    assert scores["mad_lm"]["predicted_positive_rate"] > 1.3 * test["label_rate"]
    assert scores["best"]["map"] > scores["mad_lm"]["map"] + 0.05
