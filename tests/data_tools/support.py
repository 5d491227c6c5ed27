"""Generated recordings and ELAN files, and commands run in this process."""

import importlib
import sys
from pathlib import Path
from unittest import mock
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
import skimage.data
from scipy.signal import lfilter

from benchmarks.extraction_media import RATE, TURN, Clip, write_recording
from madjax.corpus import store
from madjax.corpus.utterances import read_utterances
from madjax.tables import read_table

CASES = Path(__file__).parent / "cases"


def run(module, *arguments):
    with mock.patch.object(sys, "argv", [module, *map(str, arguments)]):
        importlib.import_module(f"madjax.{module}").main()


def rows_of(path, *columns):
    return [tuple(row) for row in read_table(path, [])[list(columns)].to_numpy()]


def votes(folder):
    """Each annotator's labels, in the order of the utterances; None where there is no row."""
    table = pd.DataFrame(rows_of(folder / "corpus/annotations.csv", "item", "annotator", "labels"))
    items = read_utterances(folder / "corpus")["item"]
    return {
        name: list(map(dict(zip(own[0], own[2], strict=True)).get, items))
        for name, own in table.groupby(1)
    }


def frames_of(corpus, name, *items):
    ragged = store.read_items(store.open_stream(corpus / "features" / name), items)
    return [ragged.item(index) for index in range(len(items))]


def tone(hertz=440, seconds=1.0, rate=16_000):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def write_tone(path, hertz=440, seconds=1.0):
    """48 kHz stereo."""
    wave = tone(hertz, seconds, 48_000)
    return write_recording(path, sound=np.stack([wave, wave]), sample_rate=48_000)


def grey(level, height=32, width=64):
    return np.full((height, width, 3), level, np.uint8)


def write_blank(path, seconds=10, sound=True):
    pictures = ((n / 5, grey(128)) for n in range(5 * seconds + 1))
    return write_recording(path, pictures, tone(seconds=seconds)[None] if sound else None)


def portrait():
    """NASA's public photograph of Eileen Collins. Her face is at (125, 115), about 95 wide."""
    return np.ascontiguousarray(skimage.data.astronaut()[:288, 100:388])


def babble(seconds, pitch=120):
    """Syllables of synthetic vowels, which a voice activity detector takes for speech."""
    vowels = [(730, 1090, 2440), (270, 2290, 3010), (570, 840, 2410), (530, 1840, 2480)]
    rng, syllables = np.random.default_rng([pitch, round(10 * seconds)]), []
    ends = rng.uniform(1, 3, round(seconds * 5)).cumsum()
    for number, size in enumerate(
        np.diff([0, *np.rint(ends / ends[-1] * 16_000 * seconds).astype(int)])
    ):
        melody = pitch * np.linspace(*rng.uniform(0.85, 1.25, 2), size)
        sound = np.diff(np.floor(np.cumsum(melody) / 16_000), prepend=0) + rng.normal(0, 2e-3, size)
        for hertz in vowels[number % 4]:
            sound = lfilter([1], [1, -2 * 0.98 * np.cos(np.pi * hertz / 8000), 0.98**2], sound)
        sound -= sound.mean()
        syllables.append(0.4 * sound / np.abs(sound).max() * np.hanning(size) ** 0.5)
    return np.concatenate(syllables)


def generated_clip(pitch, mirrored=False):
    """A face that drifts sideways, and speaks in the middle of the clip."""
    face = portrait()[:, ::-1] if mirrored else portrait()
    pictures = [np.roll(face, n // 8, axis=1) for n in range(RATE * TURN)]
    return Clip(pictures, np.pad(babble(TURN - 1, pitch), 8000))


def write_eaf(path, tiers, links=()):
    """`tiers` maps a name to marks, or to (attributes, marks). `links` holds attributes or names.

    A mark is (start, end, value) in seconds, with a word for an unaligned slot, or
    (parent's id, value). Its own id is the tier's name and its number.
    """
    slots, body = {}, ""
    for name, content in tiers.items():
        attributes, marks = content if isinstance(content, tuple) else ({}, content)
        body += f"<TIER {_attributes(TIER_ID=name, LINGUISTIC_TYPE_REF='t', **attributes)}>"
        for number, (*times, value) in enumerate(marks):
            if len(times) == 1:
                tag, fields = "REF_ANNOTATION", {"ANNOTATION_REF": times[0]}
            else:
                first, last = (slots.setdefault(time, f"ts{len(slots) + 1}") for time in times)
                tag, fields = (
                    "ALIGNABLE_ANNOTATION",
                    {"TIME_SLOT_REF1": first, "TIME_SLOT_REF2": last},
                )
            body += f"<ANNOTATION><{tag} {_attributes(ANNOTATION_ID=f'{name}{number}', **fields)}>"
            body += f"<ANNOTATION_VALUE>{escape(value)}</ANNOTATION_VALUE></{tag}></ANNOTATION>"
        body += "</TIER>"
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{name}"'
        + ("/>" if isinstance(time, str) else f' TIME_VALUE="{round(time * 1000)}"/>')
        for time, name in slots.items()
    )
    links = [{"MEDIA_URL": f"file:///C:/gone/{n}"} if isinstance(n, str) else n for n in links]
    header = "".join(f'<MEDIA_DESCRIPTOR MIME_TYPE="video/mp4" {_attributes(**n)}/>' for n in links)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>'
        '<ANNOTATION_DOCUMENT AUTHOR="" DATE="2020-01-01T00:00:00" FORMAT="3.0" VERSION="3.0">'
        f'<HEADER TIME_UNITS="milliseconds">{header}</HEADER><TIME_ORDER>{order}</TIME_ORDER>{body}'
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="t"/></ANNOTATION_DOCUMENT>',
        "utf-8",
    )
    return path


def _attributes(**fields):
    return " ".join(f"{name}={quoteattr(str(value))}" for name, value in fields.items())
