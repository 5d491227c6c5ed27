"""An .eaf file's tiers, with every annotation placed in time, and its linked recordings."""

import graphlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException, ElementTree

from madjax.errors import InputError, check_limit

MOST_BYTES = 100_000_000  # about 300,000 annotations
MOST_DEPTH = 20  # of elements; ELAN's schema has 5

# A property of the files that we write. Its value is FOLDER/FILE#PART, of a channel or a side.
WHOSE = "madjax {column} of {speaker}"


class Mark(NamedTuple):
    """An annotation, in seconds."""

    start: float
    end: float
    value: str


class Tier(NamedTuple):
    name: str
    participant: str
    annotator: str
    ancestors: tuple[str, ...]  # the tiers that it depends on, nearest first
    marks: list[Mark]
    unplaced: int  # annotations that have no time
    points: bool = False  # whether it is Praat's kind that marks moments


class Link(NamedTuple):
    name: str  # of the file
    path: Path | None  # None where it was not found
    offset: float  # the time in the recording at which the annotations' clock starts


class Document(NamedTuple):
    path: Path
    tiers: list[Tier]
    links: list[Link]
    properties: dict[str, str]


def read_document(path: Path) -> Document:
    root = parse(path)
    try:
        links = [
            Link(
                _local(link.attrib["MEDIA_URL"]).rpartition("/")[2],
                locate(path, link.attrib["MEDIA_URL"], link.get("RELATIVE_MEDIA_URL", "")),
                int(link.get("TIME_ORIGIN") or 0) / 1000,
            )
            for link in root.iterfind("HEADER/MEDIA_DESCRIPTOR")
        ]
        properties = {p.get("NAME", ""): p.text or "" for p in root.iterfind("HEADER/PROPERTY")}
        return Document(path, _tiers(root), links, properties)
    except KeyError as error:
        raise InputError(f"{path}: damaged: it lacks {error}") from error
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: damaged: {error.args[0]}") from error


def parse(path: Path) -> Element:
    check_limit(path, path.stat().st_size, MOST_BYTES, "bytes")
    try:
        root = ElementTree.parse(path, ElementTree.XMLParser(target=_ShallowTree())).getroot()
    except DefusedXmlException as error:
        raise InputError(f"{path}: declares XML entities, which ELAN never does") from error
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: cannot be read as XML: {error}") from error
    if root is None or root.tag != "ANNOTATION_DOCUMENT" or root.find("TIME_ORDER") is None:
        raise InputError(f"{path}: is not an ELAN annotation file")
    for header in root.iterfind("HEADER"):
        if (units := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
            raise InputError(f"{path}: counts time in {units}, and ELAN in milliseconds")
    return root


def locate(eaf: Path, url: str, relative_url: str) -> Path | None:
    """Looks where ELAN does, in its order. ELAN leaves URLs unescaped, and other tools do not."""
    for decode in (str, unquote):
        absolute, relative = (decode(_local(text)) for text in (url, relative_url))
        name = absolute.rpartition("/")[2]
        for place in (absolute, name, relative.lstrip("/"), f"../Media/{name}", f"../media/{name}"):
            with suppress(OSError):  # a name too long, or a folder that is closed to us
                if (path := eaf.parent / place).is_file():
                    return path
    return None


def relative_path(path: Path, folder: Path) -> str:
    """Follows links to folders, so that '..' is right, and keeps the file's own name."""
    path = path.parent.resolve() / path.name
    with suppress(ValueError):  # on another drive
        path = Path(os.path.relpath(path, folder.resolve()))
    return path.as_posix()


def _local(url: str) -> str:
    return re.sub(r"^file:(/+(?=[A-Za-z]:)|//(?=/))?", "", url.replace("\\", "/"))


class _ShallowTree(TreeBuilder):
    depth = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            raise ValueError(f"elements nest deeper than the limit of {MOST_DEPTH}")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def _tiers(root: Element) -> list[Tier]:
    times = {
        slot.attrib["TIME_SLOT_ID"]: int(value) / 1000
        if (value := slot.get("TIME_VALUE"))
        else None
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    elements = {tier.attrib["TIER_ID"]: tier for tier in root.iterfind("TIER")}
    if len(elements) < len(root.findall("TIER")):
        raise ValueError("two tiers have one name")
    parents = {name: [p] if (p := t.get("PARENT_REF")) else [] for name, t in elements.items()}
    tiers: dict[str, Tier] = {}
    spans: dict[str, tuple[float | None, float | None]] = {}
    # Parents first: a dependent annotation takes its time from theirs.
    for name in graphlib.TopologicalSorter(parents).static_order():
        element, marks = elements[name], []
        _interpolate(element, times)
        annotations = element.findall("ANNOTATION/*")
        for annotation in annotations:
            fields = annotation.attrib
            if annotation.tag == "REF_ANNOTATION":
                start, end = spans[fields["ANNOTATION_REF"]]
            else:
                start, end = times[fields["TIME_SLOT_REF1"]], times[fields["TIME_SLOT_REF2"]]
            spans[fields["ANNOTATION_ID"]] = start, end
            if start is not None and end is not None and start < end:
                marks.append(Mark(start, end, annotation.findtext("ANNOTATION_VALUE", "").strip()))
        ancestors = tuple(
            up for parent in parents[name] for up in (parent, *tiers[parent].ancestors)
        )
        if len(ancestors) > MOST_DEPTH:
            raise ValueError(f"tiers nest deeper than the limit of {MOST_DEPTH}")
        participant, annotator = (element.get(n, "").strip() for n in ("PARTICIPANT", "ANNOTATOR"))
        unplaced = len(annotations) - len(marks)
        tiers[name] = Tier(name, participant, annotator, ancestors, marks, unplaced)
    return [tiers[name] for name in elements]


def _interpolate(tier: Element, times: dict[str, float | None]) -> None:
    """Spreads unaligned slots evenly along a chain of annotations, as ELAN shows them."""
    following = {
        annotation.attrib["TIME_SLOT_REF1"]: annotation.attrib["TIME_SLOT_REF2"]
        for annotation in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
    }
    for first, start in [(slot, times[slot]) for slot in following]:
        if start is None:
            continue
        chain = [following.pop(first)]
        while times[chain[-1]] is None and chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        if (end := times[chain[-1]]) is not None:
            for step, slot in enumerate(chain[:-1], 1):
                times[slot] = round(start + (end - start) * step / len(chain), 3)
