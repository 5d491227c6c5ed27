"""Numbers ids in sorted order, so that the order of a table's rows changes nothing."""

from os.path import commonprefix

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from madjax.errors import InputError, some_of

_ROUNDED_BY_EXCEL = r"\d[.,]\d{1,5}E\+[12]\d"
_WORD_BYTES = 8


def code_ids(column: pd.Series, source: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's place (int32) among the sorted ids, and those ids."""
    codes, ids = _rank(column.infer_objects())
    if (ids == "").any() or codes.min(initial=0) < 0:  # A missing id has the code -1.
        blank = np.append(ids == "", True)[codes]
        raise InputError(f"{source}, row {column.index[blank][0]}: {column.name} is empty")
    if ids.dtype == "str" and (rounded := ids.str.fullmatch(_ROUNDED_BY_EXCEL)).any():
        row = column.index[codes == rounded.argmax()][0]
        raise InputError(
            f"{source}, row {row}: {column.name} is {ids[rounded][0]}, a long id that a "
            "spreadsheet has rounded; go back to the file as it was before"
        )
    return codes.astype(np.int32, copy=False), ids


def namesakes(who: str, ids: pd.Index) -> list[str]:
    """A note on ids that may be one id, typed in two ways."""
    if pd.api.types.is_numeric_dtype(ids):
        return []
    texts = pa.array(ids.astype(str))
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    alike = ids[:0] if folded.equals(texts) else ids[folded.to_pandas().duplicated(keep=False)]
    note = f"{who} whose ids differ only in case or character form count apart: {some_of(alike)}."
    return [note] if len(alike) else []


def rank_numbers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each whole number's place (int32) among the distinct ones, and those in order."""
    if len(numbers) and numbers.min() >= 0 and (largest := numbers.max()) <= 4 * len(numbers):
        # For numbers this close together, a table is five times faster than hashing.
        occurs = np.zeros(int(largest) + 1, bool)
        occurs[numbers] = True
        return (occurs.cumsum(dtype=np.int32) - 1).take(numbers), occurs.nonzero()[0]
    coded = pa.array(numbers).dictionary_encode()
    distinct, places = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    return places.astype(np.int32).take(coded.indices.to_numpy()), distinct


def one_of_each(codes: np.ndarray) -> np.ndarray:
    """For each code from 0 up, a row that has it."""
    rows = np.zeros(codes.max(initial=-1) + 1, np.int32)
    rows[codes] = np.arange(len(codes), dtype=np.int32)
    return rows


def _rank(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        ids = column.cat.categories.drop("", errors="ignore").sort_values()
        return column.cat.set_categories(ids).cat.codes.to_numpy(), ids
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        codes, numbers = rank_numbers(column.to_numpy())
        return codes, pd.Index(numbers, column.dtype)
    if isinstance(column.dtype, pd.StringDtype) and (numbers := _as_numbers(column)) is not None:
        codes, _ = rank_numbers(numbers)
        return codes, pd.Index(column.array.take(one_of_each(codes)))
    return pd.factorize(column, sort=True)


def _as_numbers(column: pd.Series) -> np.ndarray | None:
    """Numbers that sort as the texts do, if these differ in their last eight bytes at most.

    Hashing and sorting them takes a third of the time that text takes.
    """
    texts = pa.chunked_array(column).cast(pa.large_binary())
    if texts.null_count or not len(texts):
        return None
    if (longest := pc.max(pc.binary_length(texts)).as_py()) > _WORD_BYTES:
        shared = len(commonprefix(list(pc.min_max(texts).as_py().values())))
        if longest - shared > _WORD_BYTES:
            return None
        texts = pc.binary_slice(texts, shared, longest)
    padded = (
        pc.ascii_rpad(chunk.view(pa.large_string()), _WORD_BYTES, "\0")
        for chunk in texts.chunks
        if len(chunk)
    )
    words = [np.frombuffer(chunk.buffers()[2], ">u8", len(chunk)) for chunk in padded]
    return np.concatenate(words, dtype=np.uint64)
