"""Writes an .eaf file for each conversation of a corpus: its utterances, and labels for them."""

import mimetypes
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pandas as pd

from madjax.corpus.elan.reading import WHOSE, Mark, locate, parse, relative_path
from madjax.corpus.utterances import UTTERANCES, parse_seconds, track_columns
from madjax.errors import InputError

MODEL = "madjax model"  # the annotator of predicted tiers
_TYPE = "madjax"
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_LINKS = {"MEDIA_URL": "RELATIVE_MEDIA_URL", "LINK_URL": "RELATIVE_LINK_URL"}
_MEDIA = ("video", "listener_video", "audio")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_IN_FILE_NAMES = re.compile(r'[\0-\x1f%/\\:*?"<>|]')


def elan_files(
    corpus: Path, utterances: pd.DataFrame, folder: Path, labels: pd.Series | None = None
) -> dict[Path, bytes]:
    """By conversation, a copy of the file in the column `eaf`, or else a new one.

    `labels`, by item, become a tier for each speaker.
    """
    table = _timed(corpus, utterances)
    files: dict[Path, bytes] = {}
    for conversation, rows in table.groupby("conversation", sort=False):
        name = _NOT_IN_FILE_NAMES.sub(lambda match: quote(match[0], ""), str(conversation))
        path = folder / f"{name}.eaf"
        if path.exists():
            raise InputError(f"{path}: exists, and may hold your work; move it, or write elsewhere")
        if source := rows["eaf"].iloc[0]:
            root = _relinked(corpus / source, folder)
        else:
            root = _new_document(corpus, rows, folder)
            _add_tiers(root, "utterance", rows, rows["text"], "")
        if labels is not None:
            _add_tiers(root, "predicted", rows, rows["item"].map(labels), MODEL)
        indent(root, "    ")
        text = '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, "unicode") + "\n"
        files[path] = _NOT_XML.sub("\ufffd", text).encode()
    return files


def _timed(corpus: Path, utterances: pd.DataFrame) -> pd.DataFrame:
    """With times as numbers. Without a conversation, those of one recording belong together."""
    offsets = [track_columns(column)[0] for column in _MEDIA]
    names = ["item", "speaker", "conversation", "eaf", "text", "start", "end"]
    names += [name for column in _MEDIA for name in (column, *track_columns(column))]
    table = utterances.reindex(columns=names, fill_value="")
    for column in ("start", "end", *offsets):
        table[column] = [
            parse_seconds(text, f"{corpus / UTTERANCES}, row {row}: {column}") or 0.0
            for row, text in table[column].items()
        ]
    for row in table.index[(table["start"] < 0) | (table["end"] <= table["start"])]:
        raise InputError(f"{corpus / UTTERANCES}, row {row}: ELAN needs a start and a later end")
    for column in ("audio", "video", "item"):
        table["conversation"] = table["conversation"].where(
            table["conversation"] != "", table[column]
        )
    return table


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
    for column in _MEDIA:
        for name, offset in zip(rows[column], rows[track_columns(column)[0]], strict=True):
            if name not in linked:
                linked.add(name)
                path = corpus / name
                SubElement(
                    header,
                    "MEDIA_DESCRIPTOR",
                    MEDIA_URL=_url(path),
                    RELATIVE_MEDIA_URL=_relative_url(path, folder),
                    MIME_TYPE=mimetypes.guess_type(path.name)[0] or f"{column[-5:]}/*",
                    TIME_ORIGIN=str(round(offset * 1000)),
                )
    for column in _MEDIA:
        for _, row in rows[rows[column] != ""].drop_duplicates("speaker").iterrows():
            file = "/".join(_url(corpus / row[column]).split("/")[-2:])
            name = WHOSE.format(column=column, speaker=row["speaker"])
            SubElement(
                header, "PROPERTY", NAME=name
            ).text = f"{file}#{row[track_columns(column)[1]]}"
    SubElement(root, "TIME_ORDER")
    return root


def _url(path: Path) -> str:
    """Unescaped, as ELAN reads it."""
    return "file:///" + (path.parent.resolve() / path.name).as_posix().lstrip("/")


def _relative_url(path: Path, folder: Path) -> str:
    relative = relative_path(path, folder)
    return relative if relative.startswith("../") else f"./{relative}"


def _add_tiers(
    root: Element, prefix: str, rows: pd.DataFrame, values: pd.Series, annotator: str
) -> None:
    """Leaves every element that is there as it is."""
    names = {tier.attrib["TIER_ID"] for tier in root.iterfind("TIER")}
    types = {kind.attrib["LINGUISTIC_TYPE_ID"] for kind in root.iterfind("LINGUISTIC_TYPE")}
    taken = {value for element in root.iter() for k, value in element.items() if k.endswith("_ID")}
    annotation_ids, slot_ids = _unused("a", taken), _unused("ts", taken)
    kind, slots, added = _unused_name(_TYPE, types), dict[str, int](), []
    for speaker, own in rows.assign(value=values).groupby("speaker"):
        marks = sorted(map(Mark, own["start"], own["end"], own["value"]))
        for layer in _without_overlap(marks):
            names.add(name := _unused_name(f"{prefix}_{speaker}".removesuffix("_"), names))
            people = {"PARTICIPANT": str(speaker), "ANNOTATOR": annotator}
            added.append(Element("TIER", people, LINGUISTIC_TYPE_REF=kind, TIER_ID=name))
            for mark in layer:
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


def _without_overlap(marks: Sequence[Mark]) -> list[list[Mark]]:
    """ELAN allows none within a tier."""
    layers: list[list[Mark]] = []
    for mark in marks:
        if free := next((layer for layer in layers if layer[-1].end <= mark.start), None):
            free.append(mark)
        else:
            layers.append([mark])
    return layers


def _unused(prefix: str, taken: Collection[str]) -> Iterator[str]:
    return (name for number in count(1) if (name := f"{prefix}{number}") not in taken)


def _unused_name(name: str, taken: Collection[str]) -> str:
    return next(_unused(f"{name}-", {*taken, f"{name}-1"})) if name in taken else name
