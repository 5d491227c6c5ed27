"""Joins each kind of input to its encoder: from a recording's segments or texts to features."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from madjax.corpus.utterances import Segment, Source, Text
from madjax.data_tools import media
from madjax.data_tools.encoders import Encoded, Encoder, Features, joined
from madjax.errors import InputError
lazy from madjax.data_tools.audio import cut_sound, is_silent
lazy from madjax.data_tools.encoders.bert import Bert
lazy from madjax.data_tools.encoders.images import SIZE, ImageEncoder
lazy from madjax.data_tools.encoders.speech import SpeechEncoder
lazy from madjax.data_tools.pictures import cut_pictures

_PICTURES_PER_CALL = 32


Results = Iterator[tuple[Source, Encoded | InputError]]


class Reader(NamedTuple):
    encoder: Encoder
    encode: Callable[[Any, Any, Any], Results]  # of the encoder, the recording and its sources

    def read(self, path: Path | None, sources: Sequence[Source]) -> Results:
        """One result for each source. A fault of the track is that of all that it has not given."""
        left = dict.fromkeys(sources)
        for source in sources:
            if isinstance(source, Segment) and (fault := media.times_fault(source)):
                del left[source]
                yield source, InputError(f"{path}: {fault}")
        try:
            for source, result in self.encode(self.encoder, path, list(left)) if left else ():
                del left[source]
                yield source, result
        except InputError as error:
            yield from ((source, error) for source in left)


def load_reader(kind: str, settings: Mapping[str, Any]) -> Reader:
    """Imports only the libraries that this kind of stream needs."""
    if kind == "speech":
        return Reader(SpeechEncoder(**settings), _encode_sound)
    if kind == "video":
        return Reader(ImageEncoder(**settings), _encode_pictures)

    return Reader(Bert(**settings), _encode_texts)


def _encode_texts(encoder: Encoder, _: None, texts: Sequence[Text]) -> Results:
    return zip(texts, map(Encoded, encoder([text.words for text in texts])), strict=True)


def _encode_sound(encoder: Encoder, path: Path, segments: Sequence[Segment]) -> Results:
    for segment, sound in cut_sound(path, segments):
        if isinstance(sound, InputError):
            yield segment, sound
        else:
            yield segment, Encoded(encoder([sound])[0], silent=is_silent(sound))


def _encode_pictures(encoder: Encoder, path: Path, segments: Sequence[Segment]) -> Results:
    rate, crop_faces = (encoder.identity.settings[name] for name in ("frame_rate", "crop_faces"))
    waiting: dict[Segment, list[np.ndarray]] = defaultdict(list)
    encoded: dict[Segment, list[Features]] = defaultdict(list)
    faceless: Counter[Segment] = Counter()
    for segment, crops, last, fault in cut_pictures(path, segments, rate, SIZE, bool(crop_faces)):
        waiting[segment] += [crop.pixels for crop in crops]
        faceless[segment] += sum(not crop.is_face for crop in crops) if crop_faces else 0
        if len(waiting[segment]) >= (1 if last else _PICTURES_PER_CALL):
            encoded[segment] += encoder([np.stack(waiting.pop(segment))])
        if last:
            if not (parts := encoded.pop(segment, [])) and not fault:
                fault = InputError(f"{path}: has no picture from {segment.start or 0:g} s on")
            yield segment, fault or Encoded(joined(parts), faceless[segment])
