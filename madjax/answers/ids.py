"""Numbers ids in sorted order, so that the order of a table's rows changes nothing."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from madjax.errors import InputError, at, some_of
from madjax.tables.lost_values import refuse_lost


def code_ids(column: pd.Series, source: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's place (int32) among the sorted ids, and those ids."""
    column = column.infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype):
        ids = column.cat.categories.drop("", errors="ignore").sort_values()
        codes = column.cat.set_categories(ids).cat.codes.to_numpy()
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        codes, numbers = rank_numbers(column.to_numpy())
        ids = pd.Index(numbers.astype(column.dtype))
    else:
        codes, ids = pd.factorize(column, sort=True)
    if (ids == "").any() or codes.min(initial=0) < 0:  # A missing id has the code -1.
        blank = np.append(ids == "", True)[codes]
        raise InputError(f"{at(source, column.index[blank][0])}: {column.name} is empty")
    if ids.inferred_type == "string":
        refuse_lost(source, column, ids)
        for text in ids[ids.str.match(r"""[\[{]+["']|\[\d+,""")][:1]:
            raise InputError(
                f"{at(source, (column == text).idxmax())}: {column.name} is the list "
                f"{text!r:.60}; name a column of single ids with --item or --annotator"
            )
    return codes.astype(np.int32, copy=False), ids


def rank_numbers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each whole number's place (int32) among the distinct ones, and those in order."""
    if numbers.min(initial=0) >= 0 and (largest := numbers.max(initial=0)) <= 4 * len(numbers):
        # For numbers this close together, a table is five times faster than hashing.
        occurs = np.zeros(int(largest) + 1, bool)
        occurs[numbers] = True
        return (occurs.cumsum(dtype=np.int32) - 1).take(numbers), occurs.nonzero()[0]
    places, distinct = pd.factorize(numbers, sort=True)
    return places.astype(np.int32), distinct


def first_spellings(ids: pd.Index) -> np.ndarray | None:
    """For each id, the first that differs from it only in case, spacing or form, if any do."""
    if pd.api.types.is_numeric_dtype(ids):
        return None
    texts = pa.array(ids.astype(str))
    folded = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), " ", "")
    folded = pc.utf8_rtrim(folded, ".")
    if pc.any(pc.ends_with(folded, ".0")).as_py():  # pandas saves whole numbers so beside a gap
        folded = pc.replace_substring_regex(folded, r"^(\d+)\.0$", r"\1")
    first = None if folded.equals(texts) else pc.index_in(folded, folded).to_numpy()
    return None if first is None or (first == np.arange(len(ids))).all() else first


def namesakes(who: str, ids: pd.Index) -> list[str]:
    """A note on ids that may be one id, typed in two ways."""
    if (first := first_spellings(ids)) is None:
        return []
    alike = some_of(ids[np.bincount(first)[first] > 1])
    return [f"{who} whose ids differ only in case, spacing or form count apart: {alike}."]
