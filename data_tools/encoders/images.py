"""Encodes an utterance's pictures with one of the image networks, a frame for each."""

from collections.abc import Sequence

import jax
import numpy as np

from madjax.corpus import store
from madjax.data_tools.encoders import Features, by_input, dinov2, mobilenet, pretrained
from madjax.errors import InputError

SIZE = 224
_MOST_FRAMES_A_SECOND = 30
# ImageNet's, with which both networks were trained.
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255


class ImageEncoder:
    """Takes RGB bytes [time, SIZE, SIZE, 3], chosen by `frame_rate` and `crop_faces`."""

    def __init__(
        self,
        encoder: str,
        frame_rate: float,
        crop_faces: bool,
        precision: str = "",
        depth: int = 0,
        layers: bool = True,
    ) -> None:
        if not 0 < frame_rate <= _MOST_FRAMES_A_SECOND:
            raise InputError(
                f"the video frame rate must be above 0 and at most {_MOST_FRAMES_A_SECOND}"
            )
        precision = pretrained.choose_precision(precision)
        families = {kind: family for family in (mobilenet, dinov2) for kind in family.KINDS}
        model = pretrained.load_pretrained(encoder, dict.fromkeys(families, ""))
        depth, stop = pretrained.choose_depth(model, depth)
        family = families[pretrained.model_kind(model.config)]
        network, params, (self.width, *widths) = family.load(model, SIZE, depth, precision)
        widths = widths if layers else []
        settings = {"frame_rate": frame_rate, "crop_faces": crop_faces} | stop
        self.identity = store.Encoder(model.name, model.digest, settings, precision, widths)
        self.forward = pretrained.at_precision(
            precision, lambda params, pixels: network(params, _standardised(pixels))
        )
        self.params = pretrained.on_each_device(params)
        # One picture's maps fit a CPU's cache.
        self.batch = 16 if pretrained.on_accelerator() else 1

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[Features]:
        pictures = np.concatenate(inputs)
        padded = np.pad(pictures, [(0, -len(pictures) % self.batch), (0, 0), (0, 0), (0, 0)])
        batches = padded.reshape(-1, self.batch, *pictures.shape[1:])
        rows = np.concatenate([self.forward(self.params(), batch) for batch in batches])
        kept = rows[:, : self.width + sum(self.identity.layers)]
        return by_input(kept, self.width, list(map(len, inputs)))


@jax.jit
def _standardised(pixels: jax.Array) -> jax.Array:
    return (pixels - _MEAN) / _DEVIATION
