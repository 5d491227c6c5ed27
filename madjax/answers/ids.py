"""Numbers ids in sorted order, so that the order of a table's rows changes nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from madjax.errors import InputError, some_of
from madjax.tables.spoilt import refuse_spoilt

_WORD_BYTES = 8


def code_ids(column: pd.Series, source: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's place (int32) among the sorted ids, and those ids."""
    codes, ids = _rank_column(column.infer_objects())
    if (ids == "").any() or codes.min(initial=0) < 0:  # A missing id has the code -1.
        blank = np.append(ids == "", True)[codes]
        raise InputError(f"{source}, row {column.index[blank][0]}: {column.name} is empty")
    if ids.dtype == "str":
        refuse_spoilt(source, column, ids)
    return codes.astype(np.int32, copy=False), ids


def namesakes(who: str, ids: pd.Index) -> list[str]:
    """A note on ids that may be one id, typed in two ways."""
    if pd.api.types.is_numeric_dtype(ids):
        return []
    texts = pa.array(ids.astype(str))
    folded = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), " ", "")
    if pc.any(pc.ends_with(folded, ".0")).as_py():  # pandas saves whole numbers so beside a gap
        folded = pc.replace_substring_regex(folded, r"^(\d+)\.0$", r"\1")
    alike = ids[:0] if folded.equals(texts) else ids[folded.to_pandas().duplicated(keep=False)]
    note = f"{who} whose ids differ only in case, spacing or form count apart: {some_of(alike)}."
    return [note] if len(alike) else []


def rank_numbers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each whole number's place (int32) among the distinct ones, and those in order."""
    if numbers.min(initial=0) >= 0 and (largest := numbers.max(initial=0)) <= 4 * len(numbers):
        # For numbers this close together, a table is five times faster than hashing.
        occurs = np.zeros(int(largest) + 1, bool)
        occurs[numbers] = True
        return (occurs.cumsum(dtype=np.int32) - 1).take(numbers), occurs.nonzero()[0]
    places, distinct = _ranks(pa.chunked_array([numbers]), np.argsort)
    return places, distinct.to_numpy()


def one_of_each(codes: np.ndarray) -> np.ndarray:
    """For each code from 0 up, a row that has it."""
    rows = np.zeros(codes.max(initial=-1) + 1, np.int32)
    rows[codes] = np.arange(len(codes), dtype=np.int32)
    return rows


def _rank_column(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        ids = column.cat.categories.drop("", errors="ignore").sort_values()
        return column.cat.set_categories(ids).cat.codes.to_numpy(), ids
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        codes, numbers = rank_numbers(column.to_numpy())
        return codes, pd.Index(numbers.astype(column.dtype))
    if isinstance(column.dtype, pd.StringDtype) and len(column) and not column.hasnans:
        codes = _rank_texts(pa.chunked_array(column).cast(pa.large_binary()))
        return codes, pd.Index(column.array.take(one_of_each(codes)))
    return pd.factorize(column, sort=True)


def _rank_texts(texts: pa.ChunkedArray) -> np.ndarray:
    """Texts that differ in their last eight bytes at most are ranked faster as numbers."""
    longest, shared = max(pc.max(pc.binary_length(c)).as_py() or 0 for c in texts.chunks), 0
    if longest > _WORD_BYTES:
        first, last = pc.min_max(texts).as_py().values()
        shared = next((n for n, byte in enumerate(first) if byte != last[n]), len(first))
    if longest - shared > _WORD_BYTES:
        return _ranks(texts, pc.sort_indices)[0]
    numbers, start = np.empty(len(texts), np.uint64), 0
    for chunk in filter(len, texts.chunks):
        ends = pc.binary_slice(chunk, shared, longest) if shared else chunk
        padded = pc.ascii_rpad(ends.view(pa.large_string()), _WORD_BYTES, "\0")
        numbers[start : start + len(chunk)] = np.frombuffer(padded.buffers()[2], ">u8", len(chunk))
        start += len(chunk)
    return _ranks(pa.chunked_array([numbers]), np.argsort)[0]


def _ranks(
    values: pa.ChunkedArray, argsort: Callable[[pa.Array], Any]
) -> tuple[np.ndarray, pa.Array]:
    """Sorts only the distinct values."""
    chunks = values.dictionary_encode().chunks
    distinct = chunks[-1].dictionary
    order, places = argsort(distinct), np.empty(len(distinct), np.int32)
    places[order] = np.arange(len(order))
    codes = pa.array(places).take(pa.chunked_array([chunk.indices for chunk in chunks]))
    return codes.to_numpy(), distinct.take(order)
