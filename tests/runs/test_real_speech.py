import json
import shutil

import pandas as pd
import pytest

from tests.support import command


def test_mad_lm_from_real_audio_to_calibrated_predictions(real_data, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    (corpus / "audio").symlink_to(real_data / "speechocean762" / "audio")
    for name in ("utterances.csv", "annotations.csv"):
        shutil.copyfile(real_data / "speechocean762" / name, corpus / name)
    settings = "--config=experiments/mad_lm.py", "--config.speaker_column=group"
    for step in (
        ("data_tools.extract", "corpus"),
        ("train", *settings, "--config.data=corpus", "--workdir=run"),
        ("predict", "run", "corpus", "--out=predicted"),
    ):
        result = command(*step, cwd=tmp_path)
        assert result.returncode == 0, result.stderr

    test = json.loads((tmp_path / "run" / "metrics.json").read_text())["test"]
    assert test["f1_tuned"] >= 0.58
    assert test["predicted_positive_rate"] > 1.5 * test["label_rate"]
    calibrated = pd.read_csv(tmp_path / "predicted" / "probabilities.csv", index_col="item")
    assert calibrated.mean(axis=None) == pytest.approx(test["label_rate"], abs=0.02)
