"""Output layers that predict each annotator's vote.

Each turns pooled utterances [..., D] into the logits of the label [..., K], which need no
annotator id, and those of every annotator's vote [..., A, K].
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


class AnnotatorHeads(nn.Module):
    """A linear head per annotator (Davani et al., 2022). The label is their noisy OR."""

    classes: int
    coverage: tuple[float, ...]  # the share of training items that each annotator saw

    @nn.compact
    def __call__(self, pooled: jax.Array) -> tuple[jax.Array, jax.Array]:
        votes = nn.DenseGeneral((len(self.coverage), self.classes), name="heads")(pooled)
        # Minus the log of the chance that nobody who sees the item chooses the class.
        hazard = jnp.maximum(np.array(self.coverage, np.float32) @ nn.softplus(votes), 1e-30)
        return hazard + jnp.log(-jnp.expm1(-hazard)), votes


class CrowdLayer(nn.Module):
    """Each annotator scales and shifts one shared logit (Rodrigues and Pereira, 2018)."""

    classes: int
    coverage: tuple[float, ...]

    @nn.compact
    def __call__(self, pooled: jax.Array) -> tuple[jax.Array, jax.Array]:
        shape = len(self.coverage), self.classes
        scale = self.param("scale", nn.initializers.ones, shape)
        shift = self.param("shift", nn.initializers.zeros, shape)
        logits = nn.Dense(self.classes, name="shared")(pooled)
        return logits, scale * logits[..., None, :] + shift


ANNOTATOR_LAYERS = {"heads": AnnotatorHeads, "crowd_layer": CrowdLayer}
