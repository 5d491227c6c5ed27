"""The paper's model and its training step in PyTorch, from the plain way to the fastest found."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, HIDDEN, DROPOUT = 256, 4, 512, 0.1


class Recipe(NamedTuple):
    utterances: int  # most in a micro-batch, after sorting by length
    tokens: int = 10**9  # most in a micro-batch, with its padding
    unpadded: bool = False  # a layer written out, which pads only for attention
    by_core: bool = False  # cores take whole micro-batches, as madjax's do
    compiled: bool = False
    bfloat16: bool = False


_TUNED = Recipe(100, 768, unpadded=True, by_core=True)
RECIPES = {
    "padded": Recipe(100),
    "sorted": Recipe(10),
    "sorted, bfloat16": Recipe(10, bfloat16=True),
    "unpadded": Recipe(100, 2048, unpadded=True),
    "unpadded, by core": _TUNED,
    "unpadded, by core, compiled": _TUNED._replace(compiled=True),
}
GPU_RECIPES = {
    "padded": Recipe(100),
    "padded, bfloat16": Recipe(100, bfloat16=True),
    "two halves, bfloat16": Recipe(50, bfloat16=True),
}


class Tokens(NamedTuple):
    """A micro-batch of n utterances: T tokens stream by stream, and their places in [n, L]."""

    frames: list[Tensor]
    position: Tensor  # [T]
    place: Tensor  # [T] in the flattened grid
    source: Tensor  # [n, L] the token at each place
    real: Tensor  # [n, L]


def gather(streams: Sequence[Any], items: np.ndarray) -> Tokens:
    """A stream is its frames, and each item's start and length."""
    frames, positions, columns, rows = [], [], [], []
    filled = np.zeros(len(items), int)
    for values, start, length, *_ in streams:
        row = np.repeat(np.arange(len(items)), length[items])
        position = np.arange(len(row)) - (length[items].cumsum() - length[items])[row]
        frames.append(torch.as_tensor(values[start[items][row] + position]))
        positions.append(position)
        columns.append(filled[row] + position)
        rows.append(row)
        filled += length[items]
    place = np.concatenate(rows) * filled.max() + np.concatenate(columns)
    real = np.arange(filled.max()) < filled[:, None]
    source = np.zeros(real.shape, int)
    source.flat[place] = np.arange(len(place))
    return Tokens(frames, *map(torch.as_tensor, (np.concatenate(positions), place, source, real)))


class Fusion(nn.Module):
    def __init__(self, scaling: Sequence[Any], classes: int) -> None:
        super().__init__()
        self.scaling = [tuple(map(torch.as_tensor, pair)) for pair in scaling]
        self.streams = nn.ModuleList(nn.Linear(len(mean), WIDTH) for mean, _ in scaling)
        self.layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, HIDDEN, DROPOUT, layer_norm_eps=1e-6, batch_first=True
        )
        self.layer.self_attn.dropout = 0  # madjax drops no attention weights.
        self.query = nn.Parameter(torch.zeros(WIDTH))
        self.head = nn.Linear(WIDTH, classes)
        angle = torch.arange(8192)[:, None] / 10_000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.sinusoids = torch.cat([angle.sin(), angle.cos()], 1)

    def forward(self, tokens: Tokens, unpadded: bool, bits: Sequence[Tensor]) -> Tensor:
        projected = [
            project(((frames - mean) * factor).clamp(-10, 10))
            for project, frames, (mean, factor) in zip(
                self.streams, tokens.frames, self.scaling, strict=True
            )
        ]
        x = torch.cat(projected) + self.sinusoids[tokens.position]
        if unpadded:
            x = _grid(self._unpadded_layer(x, tokens, bits), tokens)
        else:
            x = self.layer(_grid(x, tokens), src_key_padding_mask=~tokens.real)
        weights = (x @ self.query).masked_fill(~tokens.real, -torch.inf).softmax(-1)
        return self.head((weights[:, None] @ x)[:, 0])

    def _unpadded_layer(self, x: Tensor, tokens: Tokens, bits: Sequence[Tensor]) -> Tensor:
        def drop(x: Tensor, site: int) -> Tensor:
            if not bits:
                return x
            return x * torch.where(bits[site] >= (DROPOUT - 0.5) * 2**16, 1 / (1 - DROPOUT), 0)

        layer, attention = self.layer, self.layer.self_attn
        qkv = _grid(functional.linear(x, attention.in_proj_weight, attention.in_proj_bias), tokens)
        q, k, v = (part.transpose(1, 2) for part in qkv.unflatten(-1, (3, HEADS, -1)).unbind(2))
        mixed = functional.scaled_dot_product_attention(q, k, v, tokens.real[:, None, None])
        mixed = mixed.transpose(1, 2).reshape(-1, WIDTH).index_select(0, tokens.place)
        x = layer.norm1(x + drop(attention.out_proj(mixed), 0))
        return layer.norm2(x + drop(layer.linear2(drop(layer.linear1(x).relu(), 1)), 2))


def _grid(x: Tensor, tokens: Tokens) -> Tensor:
    return x.index_select(0, tokens.source.flatten()).unflatten(0, tokens.source.shape)


class Trainer:
    def __init__(self, recipe: Recipe, model: Fusion, streams: Sequence[Any]) -> None:
        self.recipe, self.model, self.streams = recipe, model, streams
        self.lengths = np.sum([length for _, _, length, *_ in streams], axis=0)
        self.forward = torch.compile(model, dynamic=True) if recipe.compiled else model
        self.cores = ThreadPoolExecutor(os.cpu_count(), initializer=_one_thread)

    def optimizer(self) -> torch.optim.Adam:
        return torch.optim.Adam(self.model.parameters(), 1e-3, fused=True)

    def step(self, optimizer: torch.optim.Adam, items: np.ndarray, targets: np.ndarray) -> float:
        def accumulate(part: np.ndarray) -> float:
            logits, truth = self._logits(items[part]), torch.as_tensor(targets[items[part]])
            loss = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
            (loss / len(items)).backward()
            return loss.item() / len(items)

        self.model.train()
        optimizer.zero_grad()
        loss = sum(self._map(accumulate, self._micro_batches(items)))
        optimizer.step()
        return loss

    def infer(self, items: np.ndarray) -> np.ndarray:
        """Sorts all of `items` at once, which leaves hardly any padding."""
        self.model.eval()
        parts = self._micro_batches(items)
        logits = self._map(torch.inference_mode()(lambda part: self._logits(items[part])), parts)
        return torch.cat(logits).cpu().numpy()[np.concatenate(parts).argsort()]

    def _map(self, work: Callable[[np.ndarray], Any], parts: list[np.ndarray]) -> list[Any]:
        torch.set_num_threads(1 if self.recipe.by_core else os.cpu_count() or 1)
        return list(self.cores.map(work, parts) if self.recipe.by_core else map(work, parts))

    def _micro_batches(self, items: np.ndarray) -> list[np.ndarray]:
        parts, rest = [], np.argsort(-self.lengths[items])
        while len(rest):
            fitting = self.recipe.tokens // self.lengths[items[rest[0]]]
            part, rest = np.split(rest, [max(1, min(self.recipe.utterances, fitting))])
            parts.append(part)
        return parts

    def _logits(self, items: np.ndarray) -> Tensor:
        tokens, bits = gather(self.streams, items), []
        if self.recipe.unpadded and self.model.training:
            # Masks cut from raw bits cost a fraction of PyTorch's own dropout.
            raw, count = np.random.SFC64().random_raw, len(tokens.place)
            shapes = (count, WIDTH // 4), (count, HIDDEN // 4), (count, WIDTH // 4)
            bits = [torch.from_numpy(np.asarray(raw(shape)).view(np.int16)) for shape in shapes]
        with torch.autocast(torch.get_default_device().type, torch.bfloat16, self.recipe.bfloat16):
            return self.forward(tokens, self.recipe.unpadded, bits).float()


def _one_thread() -> None:
    torch.set_num_threads(1)
