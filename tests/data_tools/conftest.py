import json
import logging
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from madjax.corpus.utterances import read_utterances
from tests.data_tools.support import run


@pytest.fixture(scope="session")
def small_whisper(tmp_path_factory):
    """A folder in Whisper's layout with random weights, so that these tests need no download."""
    shapes = {"conv1": (8, 80, 3), "conv2": (8, 8, 3), "layer_norm": (8,)}
    for layer in range(2):
        parts = {f"self_attn.{name}_proj": (8, 8) for name in ("q", "k", "v", "out")}
        parts |= {"self_attn_layer_norm": (8,), "final_layer_norm": (8,)}
        parts |= {"fc1": (12, 8), "fc2": (8, 12)}
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in parts.items()}
    tensors = {f"{name}.weight": shape for name, shape in shapes.items()}
    tensors |= {f"{name}.bias": shape[:1] for name, shape in shapes.items() if "k_proj" not in name}
    tensors["embed_positions.weight"] = (1500, 8)
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("whisper")
    weights = {f"model.encoder.{k}": rng.normal(0, 0.3, s).astype("f4") for k, s in tensors.items()}
    save_file(weights, folder / "model.safetensors")
    sizes = {"d_model": 8, "encoder_attention_heads": 2, "encoder_ffn_dim": 12, "encoder_layers": 2}
    config = {"model_type": "whisper", "num_mel_bins": 80, **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def convert(tmp_path):
    def call(*flags, source=tmp_path):
        shutil.rmtree(tmp_path / "corpus", ignore_errors=True)
        run("data_tools.convert", "elan", source, tmp_path / "corpus", *flags)
        return read_utterances(tmp_path / "corpus")

    return call


@pytest.fixture
def said(caplog, monkeypatch):
    """What madjax logs."""
    monkeypatch.setattr(logging.getLogger("madjax"), "propagate", True)
    caplog.set_level(logging.INFO, "madjax")
    return caplog
