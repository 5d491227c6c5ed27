"""Stores the user's own features, from .npz files with one array per item id."""

import logging
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from madjax.corpus import store
from madjax.errors import InputError, some_of

log = logging.getLogger(__name__)


def store_arrays(
    corpus: Path, items: Sequence[str], name: str, paths: Sequence[Path], encoder: str
) -> None:
    """Makes the files' arrays the whole of stream `name`. On a fault it stays as it was."""
    folder, wanted = store.stream_folder(corpus, name), set(items)
    arrays = chain.from_iterable(_read(path, wanted) for path in paths)
    first = next(arrays)
    stored: set[str] = set()
    with store.replace_stream(folder, store.Encoder(encoder, "", {}), first[2].shape[1]) as writer:
        for path, item, frames in tqdm(
            chain([first], arrays), name, len(wanted), leave=False, disable=None
        ):
            if item in stored:
                raise InputError(f"{path}: item {item!r} is also in an earlier file of {name!r}")
            try:
                writer.add(item, frames)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            stored.add(item)
    log.info("Stream %r holds %d items, %d wide.", name, len(stored), first[2].shape[1])
    if lacking := [item for item in items if item not in stored]:
        log.warning("Stream %r has no array for %s.", name, some_of(lacking))


def _read(path: Path, wanted: set[str]) -> Iterator[tuple[Path, str, np.ndarray]]:
    """One array at a time, so that memory does not grow with the file."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: is not an .npz file; write one with numpy.savez")
    with np.load(path, allow_pickle=False) as archive:
        unknown = [key for key in archive.files if key not in wanted]
        if len(unknown) == len(archive.files):
            raise InputError(
                f"{path}: no array is named after an item of the corpus; it has {some_of(unknown)}"
            )
        if unknown:
            log.warning("%s: not in the corpus, and left out: %s.", path, some_of(unknown))
        for item in filter(wanted.__contains__, archive.files):
            try:
                array = np.asarray(archive[item])
            except (ValueError, zipfile.BadZipFile, zlib.error) as error:
                raise InputError(f"{path}: item {item!r} cannot be read: {error}") from error
            if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.shape[-1]:
                raise InputError(
                    f"{path}: item {item!r} is {array.dtype} of shape {array.shape}, "
                    "not numbers of shape [time, width] or [width]"
                )
            yield path, item, np.atleast_2d(array)
