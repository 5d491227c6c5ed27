"""A PyTorch user's scripts from a corpus's audio to a cross-validated score.

Usage: python -m benchmarks.extraction_torch fastest|stock CORPUS ENCODER

Each prints its seconds of encoding and its score as JSON. They check no input and keep no frames.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import av
import huggingface_hub
import numpy as np
import pandas as pd
import safetensors
import torch
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor
from torch.nn import functional
lazy import transformers

STOCK_EVERY = 10  # Stock transformers takes as long for any clip, so it does a tenth of them.
SUMMARIES = "summaries.npy"  # [clips, layers, mean or deviation, width]
_RATE, _HEAD = 16_000, 64


def fastest(corpus: Path, table: pd.DataFrame, encoder: str) -> tuple[float, float]:
    """A clip on each core at its own length, and ridge regression on all layers' summaries."""
    with safetensors.safe_open(_file(encoder, "model.safetensors"), "pt") as file:
        names = [name for name in file.keys() if ".encoder." in name]  # noqa: SIM118
        weights = {name.partition(".encoder.")[2]: file.get_tensor(name) for name in names}
    stated = json.loads(Path(_file(encoder, "preprocessor_config.json")).read_text())
    weights |= {"bands": torch.tensor(stated["mel_filters"]), "window": torch.hann_window(400)}
    start = time.perf_counter()
    paths = [corpus / name for name in table["audio"]]
    with ThreadPoolExecutor(os.cpu_count(), "", torch.set_num_threads, (1,)) as pool:
        x = np.stack(list(pool.map(partial(_summaries, weights), paths)))
    encoding = time.perf_counter() - start
    np.save(corpus / SUMMARIES, x)
    model = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(1, 5, 9)))
    folds = list(LeaveOneGroupOut().split(x, groups=table["fold"]))
    scores = cross_val_score(
        model, x.reshape(len(x), -1), table["labels"], cv=folds, scoring="balanced_accuracy"
    )
    return encoding, scores.mean()


def stock(corpus: Path, table: pd.DataFrame, encoder: str) -> tuple[float, float]:
    """Clips padded to 30 s, and a grid search for an SVM on the last layer's mean.

    Since it encodes only some of the clips, it searches on the means that `fastest` saved.
    """
    spectra = transformers.WhisperFeatureExtractor.from_pretrained(encoder)
    network = transformers.WhisperModel.from_pretrained(encoder).encoder.eval()
    start = time.perf_counter()
    with torch.inference_mode():
        for name in table["audio"][::STOCK_EVERY]:
            mel = spectra(_decode(corpus / name), sampling_rate=_RATE, return_tensors="pt")
            network(mel.input_features)
    encoding = time.perf_counter() - start
    x, labels, scores = np.load(corpus / SUMMARIES)[:, -1, 0], table["labels"].to_numpy(str), []
    grid = {"svc__C": [1, 10, 100], "svc__gamma": np.array([0.1, 0.3, 1]) / x.shape[1]}
    for train, test in LeaveOneGroupOut().split(x, groups=table["fold"]):
        model = make_pipeline(StandardScaler(), SVC())
        search = GridSearchCV(model, grid, scoring="balanced_accuracy", n_jobs=-1, cv=GroupKFold())
        search.fit(x[train], labels[train], groups=table["speaker"].iloc[train])
        scores.append(search.score(x[test], labels[test]))
    return encoding, float(np.mean(scores))


@torch.inference_mode()
def _summaries(weights: dict[str, Tensor], path: Path) -> np.ndarray:
    """Whisper's encoder written out, since importing transformers takes seconds."""

    def pair(name: str) -> tuple[Tensor, Tensor | None]:
        return weights[f"{name}.weight"], weights.get(f"{name}.bias")

    samples = torch.from_numpy(_decode(path))
    spectrum = torch.stft(samples, 400, 160, window=weights["window"], return_complex=True)[:, :-1]
    mel = (weights["bands"] @ (spectrum.real**2 + spectrum.imag**2)).clamp(1e-10).log10()
    x = (torch.maximum(mel, mel.max() - 8) + 4) / 4
    for stride in (1, 2):
        x = functional.gelu(functional.conv1d(x, *pair(f"conv{stride}"), stride, 1))
    x = (x.T + weights["embed_positions.weight"][: x.shape[1]]).contiguous()
    norm, moments = partial(functional.layer_norm, normalized_shape=x.shape[1:]), []
    for layer in sorted(name[:-10] for name in weights if name.endswith(".fc1.weight")):
        y = functional.layer_norm(x, x.shape[1:], *pair(f"{layer}self_attn_layer_norm"))
        q, k, v = (
            functional.linear(y, *pair(f"{layer}self_attn.{part}_proj"))
            .view(1, len(x), -1, _HEAD)
            .transpose(1, 2)
            for part in "qkv"
        )
        y = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(x.shape)
        x += functional.linear(y, *pair(f"{layer}self_attn.out_proj"))
        y = functional.layer_norm(x, x.shape[1:], *pair(f"{layer}final_layer_norm"))
        y = functional.gelu(functional.linear(y, *pair(f"{layer}fc1")))
        x += functional.linear(y, *pair(f"{layer}fc2"))
        y = norm(x)
        mean = y.mean(0)
        moments.append(torch.stack([mean, (y - mean).square().mean(0).sqrt()]))
    return torch.stack(moments).numpy()


def _decode(path: Path) -> np.ndarray:
    resampler = av.AudioResampler("fltp", "mono", _RATE)
    with av.open(str(path)) as container:
        frames = [*container.decode(audio=0), None]
    return np.hstack([part.to_ndarray()[0] for f in frames for part in resampler.resample(f)])


def _file(encoder: str, name: str) -> str:
    return huggingface_hub.hf_hub_download(encoder, name)


def main(script: str, corpus: Path, encoder: str) -> None:
    table, votes = (pd.read_csv(corpus / name) for name in ("utterances.csv", "annotations.csv"))
    run = {"fastest": fastest, "stock": stock}[script]
    print(json.dumps(run(corpus, table.merge(votes, on="item"), encoder)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
