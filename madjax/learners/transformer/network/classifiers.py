"""The fusion classifier and the bias-only model (Shinoda et al., 2024, section 3.1)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from madjax.learners.transformer.network.annotators import ANNOTATOR_LAYERS
from madjax.learners.transformer.network.layers import (
    AttentionPooling,
    TransformerLayer,
    scramble,
    sinusoids,
)
from madjax.learners.transformer.network.products import Dense
from madjax.types import Outputs, Rows, Scaling

# In training standard deviations. Keeps one wild value from drowning an utterance.
_FEATURE_LIMIT = 10.0


class Classifier(nn.Module):
    """Tokens, one transformer layer, attention pooling, and a logit and a gate per class."""

    classes: int
    width: int
    heads: int
    hidden: int
    dropout: float
    annotator_layer: str = "none"
    coverage: tuple[float, ...] = ()  # for that layer

    def embed(self, rows: Rows, scaling: tuple[Scaling, ...]) -> jax.Array:
        """The rows as tokens [R, T, D]."""
        raise NotImplementedError

    @nn.compact
    def __call__(
        self, rows: Rows, scaling: tuple[Scaling, ...], salt: jax.Array | None = None
    ) -> Outputs:
        """Outputs [R, U, ...] for each slot. A random uint32 `salt` turns dropout on."""
        sizes = [section.shape[1] for section in rows.sections]
        stream = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)
        noise = None if salt is None else _token_noise(rows, stream, salt)
        layer = TransformerLayer(self.heads, self.hidden, self.dropout, name="layer")
        tokens, attention = layer(self.embed(rows, scaling), rows.slot, sizes, noise)
        member = rows.slot[:, None] == jnp.arange(rows.example.shape[1])[:, None]
        pooled = AttentionPooling(name="pooling")(tokens, member)
        if self.annotator_layer == "none":
            logits, votes = nn.Dense(self.classes, name="head")(pooled), None
        else:
            head = ANNOTATOR_LAYERS[self.annotator_layer]
            logits, votes = head(self.classes, self.coverage, name="head")(pooled)
        return Outputs(
            logits=logits,
            gate=nn.softplus(nn.Dense(self.classes, name="gate")(pooled)),
            attention=jnp.einsum("rut,tq,rtk->ruqk", member, np.eye(len(sizes))[stream], attention),
            votes=votes,
        )


class Fusion(Classifier):
    """Reads feature streams. It is given no annotator or speaker id."""

    def embed(self, rows: Rows, scaling: tuple[Scaling, ...]) -> jax.Array:
        ends = np.cumsum([values.shape[1] for values in rows.sections])
        positions, tokens = jnp.split(rows.position, ends[:-1], axis=1), []
        for index, (values, (mean, factor)) in enumerate(zip(rows.sections, scaling, strict=True)):
            values = jnp.clip((values - mean) * factor, -_FEATURE_LIMIT, _FEATURE_LIMIT)
            # Each projection's bias is its stream's learned embedding.
            projection = Dense(
                self.width, bias_init=nn.initializers.normal(0.5), name=f"stream_{index}"
            )
            codes = jnp.asarray(sinusoids(values.shape[1], self.width))
            tokens.append(projection(values) + codes[positions[index]])
        return jnp.concatenate(tokens, axis=1)


class BiasOnly(Classifier):
    """Reads only ids, such as annotator and speaker: one stream of one integer for each."""

    id_counts: tuple[int, ...] = ()

    def embed(self, rows: Rows, scaling: tuple[Scaling, ...]) -> jax.Array:
        tokens = [
            nn.Embed(count, self.width, name=f"ids_{index}")(ids[..., 0])
            for index, (ids, count) in enumerate(zip(rows.sections, self.id_counts, strict=True))
        ]
        return jnp.concatenate(tokens, axis=1)


def _token_noise(rows: Rows, stream: np.ndarray, salt: jax.Array) -> jax.Array:
    """Random bits [R, T] that depend on which token it is, not on where it was packed."""
    example = jnp.take_along_axis(rows.example, jnp.maximum(rows.slot, 0), axis=1)
    noise = salt
    for part in (example, stream, rows.position):
        noise = scramble(noise + part.astype(np.uint32))
    return noise
