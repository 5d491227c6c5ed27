"""BERT, RoBERTa and XLM-R as sentence encoders: a layer's mean (Reimers and Gurevych, 2019)."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tokenizers

from madjax.corpus import store
from madjax.data_tools.encoders import Features, by_input, pretrained, transformer
from madjax.errors import InputError
from madjax.files import read_json
from madjax.types import Array

_KINDS = {"bert": "", "roberta": "", "xlm-roberta": ""}
_TOKENIZER, _SENTENCE_CONFIG = "tokenizer.json", "sentence_bert_config.json"
_NAMES = {
    "query": "encoder.layer.{}.attention.self.query",
    "key": "encoder.layer.{}.attention.self.key",
    "value": "encoder.layer.{}.attention.self.value",
    "mix": "encoder.layer.{}.attention.output.dense",
    "first_norm": "encoder.layer.{}.attention.output.LayerNorm",
    "expand": "encoder.layer.{}.intermediate.dense",
    "reduce": "encoder.layer.{}.output.dense",
    "second_norm": "encoder.layer.{}.output.LayerNorm",
}
_FEWEST_TOKENS = 8
_MOST_LAYERS = 2  # beside the last; in float16 they take the room of one frame


def bert(
    shape: transformer.Shape, kept: Sequence[int], params: Any, embedded: Array, present: Array
) -> jax.Array:
    """From embedded tokens [rows, T, width] to the means of the last layer and the `kept` ones."""
    x = transformer.normalise(shape, params["norm"], embedded)
    states = transformer.transform(shape, params["layers"], x, present)
    return _means([states[number] for number in (-1, *kept)], present)


@jax.jit
def _means(states: list[jax.Array], present: Array) -> jax.Array:
    return jnp.hstack([x.mean(axis=1, where=present[..., None]) for x in states])


class Bert:
    """Turns a text into one frame. One longer than the model reads gets a frame per window."""

    def __init__(
        self, encoder: str, precision: str = "", depth: int = 0, layers: bool = True
    ) -> None:
        precision = pretrained.choose_precision(precision)
        model = pretrained.load_pretrained(encoder, _KINDS, [_TOKENIZER, _SENTENCE_CONFIG])
        config, (depth, stop) = model.config, pretrained.choose_depth(model, depth)
        tensors = {_modern(name): value for name, value in model.tensors.items()}
        variant = config["hidden_act"], config.get("position_embedding_type", "absolute")
        if variant != ("gelu", "absolute") or "embeddings.LayerNorm.weight" not in tensors:
            raise InputError(f"{encoder}: is a variant of BERT that madjax cannot run")
        # RoBERTa counts its positions from after the padding token's number.
        first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        positions = tensors["embeddings.position_embeddings.weight"][first:]
        self._tokenizer, tokenizer_digest = _load_tokenizer(model, len(positions))
        digest = hashlib.sha256((model.digest + tokenizer_digest).encode()).hexdigest()
        self.width: int = config["hidden_size"]
        kept = pretrained.spaced(depth, _MOST_LAYERS + 1)[:-1] if layers else []
        self.identity = store.Encoder(model.name, digest, stop, precision, [self.width] * len(kept))
        shape = transformer.Shape(
            self.width,
            config["num_attention_heads"],
            config["intermediate_size"],
            config["layer_norm_eps"],
            norm_first=False,
            dtype=precision,
        )
        params = {
            "norm": pretrained.flax_layer(tensors, "embeddings.LayerNorm"),
            "layers": transformer.layer_params(tensors, _NAMES, depth),
        }
        self.forward = pretrained.at_precision(precision, partial(bert, shape, kept))
        self.params = pretrained.on_each_device(params)
        # The vocabulary is most of the model and is only looked up, so it stays on the host.
        self._words = tensors["embeddings.word_embeddings.weight"]
        self._positions = positions + tensors["embeddings.token_type_embeddings.weight"][0]

    def __call__(self, inputs: Sequence[str]) -> list[Features]:
        texts = [[e, *e.overflowing] for e in map(self._tokenizer.encode, inputs)]
        windows = [window.ids for text in texts for window in text]
        by_size = defaultdict(list)
        for number, ids in enumerate(windows):
            by_size[max(1 << (len(ids) - 1).bit_length(), _FEWEST_TOKENS)].append(number)
        means = np.empty((len(windows), self.width + sum(self.identity.layers)), np.float32)
        tokens_per_call = 4096 if pretrained.on_accelerator() else 256
        for size, numbers in by_size.items():
            rows = max(tokens_per_call // size, 1)
            for first in range(0, len(numbers), rows):
                batch = numbers[first : first + rows]
                means[batch] = self._encode([windows[n] for n in batch], rows, size)
        return by_input(means, self.width, list(map(len, texts)))

    def _encode(self, windows: list[list[int]], rows: int, size: int) -> np.ndarray:
        embedded, lengths = np.zeros((rows, size, self.width), np.float32), np.ones((rows, 1))
        for row, ids in enumerate(windows):
            embedded[row, : len(ids)] = self._words[ids] + self._positions[: len(ids)]
            lengths[row] = len(ids)
        sentences = self.forward(self.params(), embedded, np.arange(size) < lengths)
        return np.asarray(sentences)[: len(windows)]


def _modern(name: str) -> str:
    """Google's own checkpoints keep TensorFlow's names for a norm's weights."""
    name = name.replace("LayerNorm.gamma", "LayerNorm.weight")
    name = name.replace("LayerNorm.beta", "LayerNorm.bias")
    return name.removeprefix("bert.").removeprefix("roberta.")


def _load_tokenizer(model: pretrained.Pretrained, window: int) -> tuple[tokenizers.Tokenizer, str]:
    """With a digest of all that decides the tokens."""
    if not (path := model.folder / _TOKENIZER).is_file():
        raise InputError(f"{model.name}: has no {_TOKENIZER}")
    if (model.folder / _SENTENCE_CONFIG).is_file():
        stated = read_json(model.folder / _SENTENCE_CONFIG).get("max_seq_length")
        window = min(stated or window, window)
    content = path.read_bytes()
    try:
        tokenizer = tokenizers.Tokenizer.from_buffer(content)
    except ValueError as error:
        raise InputError(f"{path}: damaged: {error}") from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(window)
    return tokenizer, f"{hashlib.sha256(content).hexdigest()} {window}"
