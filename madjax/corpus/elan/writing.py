"""Writes an .eaf file for each conversation of a corpus: its utterances, and labels for them."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pandas as pd

from madjax.corpus.elan import tiers
from madjax.corpus.elan.reading import WHOSE, Tier, locate, parse, relative_path
from madjax.corpus.elan.tiers import MEDIA, unused, unused_name
from madjax.corpus.utterances import track_columns

_TYPE = "madjax"
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_LINKS = {"MEDIA_URL": "RELATIVE_MEDIA_URL", "LINK_URL": "RELATIVE_LINK_URL"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# ELAN's own, which are not every system's: it shows a waveform only for audio/x-wav.
_MEDIA_TYPES = {
    ".wav": "audio/x-wav",
    ".mp4": "video/mp4",
    ".mpg": "video/mpeg",
    ".mpeg": "video/mpeg",
    ".mov": "video/quicktime",
}


def elan_files(
    corpus: Path,
    utterances: pd.DataFrame,
    folder: Path,
    labels: pd.Series | None = None,
    ratings: pd.DataFrame | None = None,
) -> dict[Path, bytes]:
    """By conversation, a copy of the file in the column `eaf`, or else a new one.

    `labels`, and each question of `ratings`, become a tier for each speaker.
    """
    files: dict[Path, bytes] = {}
    for path, rows in tiers.conversation_files(corpus, utterances, folder, ".eaf"):
        if source := rows["eaf"].iloc[0]:
            root, added = _relinked(corpus / source, folder), []
        else:
            root = _new_document(corpus, rows, folder)
            added = tiers.utterance_tiers(rows, rows["text"])
        names = {tier.attrib["TIER_ID"] for tier in root.iterfind("TIER")}
        _add_tiers(root, added + tiers.predicted_tiers(rows, labels, ratings, names))
        indent(root, "    ")
        text = '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, "unicode") + "\n"
        files[path] = _NOT_XML.sub("\ufffd", text).encode()
    return files


def _relinked(source: Path, folder: Path) -> Element:
    """The user's document, with its links right from `folder`."""
    root = parse(source)
    for link in root.iterfind("HEADER/*"):
        for url, relative in _LINKS.items():
            if url in link.attrib and (
                path := locate(source, link.attrib[url], link.get(relative, ""))
            ):
                link.attrib |= {url: _url(path), relative: _relative_url(path, folder)}
    return root


def _new_document(corpus: Path, rows: pd.DataFrame, folder: Path) -> Element:
    root = Element(
        "ANNOTATION_DOCUMENT",
        {_SCHEMA: "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"},
        AUTHOR="madjax",
        DATE=datetime.now(UTC).isoformat(timespec="seconds"),
        FORMAT="3.0",
        VERSION="3.0",
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    linked = {""}
    for column in MEDIA:
        for name, offset in zip(rows[column], rows[track_columns(column)[0]], strict=True):
            if name not in linked:
                linked.add(name)
                path = corpus / name
                SubElement(
                    header,
                    "MEDIA_DESCRIPTOR",
                    MEDIA_URL=_url(path),
                    RELATIVE_MEDIA_URL=_relative_url(path, folder),
                    MIME_TYPE=_MEDIA_TYPES.get(path.suffix.lower(), f"{column[-5:]}/*"),
                    TIME_ORIGIN=str(round(offset * 1000)),
                )
    for column in MEDIA:
        for _, row in rows[rows[column] != ""].drop_duplicates("speaker").iterrows():
            file = "/".join(_url(corpus / row[column]).split("/")[-2:])
            _, part, track = track_columns(column)
            for key, value in {column: f"{file}#{row[part]}", track: row[track]}.items():
                if value:
                    name = WHOSE.format(column=key, speaker=row["speaker"])
                    SubElement(header, "PROPERTY", NAME=name).text = value
    SubElement(root, "TIME_ORDER")
    return root


def _url(path: Path) -> str:
    """Unescaped, as ELAN reads it."""
    return "file:///" + (path.parent.resolve() / path.name).as_posix().lstrip("/")


def _relative_url(path: Path, folder: Path) -> str:
    relative = relative_path(path, folder)
    return relative if relative.startswith("../") else f"./{relative}"


def _add_tiers(root: Element, new: Sequence[Tier]) -> None:
    """Leaves every element that is there as it is."""
    types = {kind.attrib["LINGUISTIC_TYPE_ID"] for kind in root.iterfind("LINGUISTIC_TYPE")}
    taken = {value for element in root.iter() for k, value in element.items() if k.endswith("_ID")}
    annotation_ids, slot_ids = unused("a", taken), unused("ts", taken)
    kind, slots, added = unused_name(_TYPE, types), dict[str, int](), []
    for tier in new:
        people = {"PARTICIPANT": tier.participant, "ANNOTATOR": tier.annotator}
        added.append(Element("TIER", people, LINGUISTIC_TYPE_REF=kind, TIER_ID=tier.name))
        for mark in tier.marks:
            first, last = next(slot_ids), next(slot_ids)
            slots |= {first: round(mark.start * 1000), last: round(mark.end * 1000)}
            annotation = SubElement(
                SubElement(added[-1], "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=next(annotation_ids),
                TIME_SLOT_REF1=first,
                TIME_SLOT_REF2=last,
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = mark.value
    flags = {"GRAPHIC_REFERENCES": "false", "TIME_ALIGNABLE": "true"}
    added.append(Element("LINGUISTIC_TYPE", flags, LINGUISTIC_TYPE_ID=kind))
    # The schema's order is the time slots, the tiers and then their types.
    place = 1 + max(n for n, element in enumerate(root) if element.tag in ("TIME_ORDER", "TIER"))
    root[place:place] = added
    _add_slots(root.findall("TIME_ORDER")[0], slots)


def _add_slots(order: Element, times: Mapping[str, int]) -> None:
    """In the order of time. An unaligned slot's place among its neighbours is all that it has."""
    new = deque(sorted(times, key=times.__getitem__))
    merged = []
    for slot in [*order, None]:
        until = float("inf") if slot is None else int(slot.get("TIME_VALUE") or -1)
        while new and times[new[0]] < until:
            name = new.popleft()
            merged.append(Element("TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(times[name])))
        merged += [] if slot is None else [slot]
    order[:] = merged
