"""A table whose columns are found by name and checked when they are used."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from madjax.errors import InputError, some_of
from madjax.tables.grid import ROW_NAMES, column_key, name_pattern

_MOST_NAMES_SHOWN = 60  # MTurk puts the answers after 30 columns or more.


@dataclass
class Table:
    """A fault in a column that nobody uses stops nothing."""

    source: str
    cells: pd.DataFrame  # by row number and name as typed; missing where a row lacks the cell
    faults: dict[str, str]  # by column: the message that using it raises
    notes: list[str]  # sentences on what reading passed over
    spared: Collection[str] = ()  # the columns that hold no answers
    typed: bool = False  # A program's frame holds any values, and a file only text.
    headless: bool = False  # Parquet and JSON name their columns without a row for it.

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that there is, whatever its case or spacing."""
        for name in names:
            if name in self.cells.columns:
                return name
            alike = [own for own in self.cells.columns if column_key(own) == column_key(name)]
            if len(alike) > 1:
                raise InputError(f"{self.source}: two columns are named {name!r}")
            if alike:
                return alike[0]
        return None

    def need(self, *names: str, advice: str = "") -> str:
        if (found := self.find(*names)) is None:
            raise self._lacks(names[0], advice)
        return found

    def matching(self, patterns: Sequence[str], spared: Collection[Hashable] = ()) -> list[str]:
        """Each pattern is a name, a name with wildcards (*), FIRST..LAST, or a list of those.

        Wildcards leave out the `spared` columns and row names.
        """
        names, found = list(self.cells.columns), []
        for pattern in patterns:
            for part in [pattern] if self.find(pattern) else pattern.split(","):
                if self.find(part) or not ("*" in part or ".." in part):
                    found.append(self.need(part))
                elif "*" in part:
                    form = name_pattern(part)
                    fits = [name for name in names if form.fullmatch(column_key(name))]
                    if not fits:
                        raise self._lacks(part)
                    found += [n for n in fits if n not in spared and not n.startswith(ROW_NAMES)]
                else:
                    ends = sorted(names.index(self.need(end)) for end in part.split("..", 1))
                    found += names[ends[0] : ends[1] + 1]
        if not found:
            raise InputError(f"{self.source}: {some_of(patterns)} leaves no column of answers")
        return list(dict.fromkeys(found))

    def pick(self, names: Sequence[str], whole: bool = True) -> pd.DataFrame:
        """The columns of exactly these names. Unless `whole`, a cell that a row lacks is empty."""
        if twice := [name for name, uses in Counter(names).items() if uses > 1]:
            raise InputError(f"{self.source}: the column {twice[0]!r} cannot serve twice")
        for name in filter(self.faults.__contains__, names):
            raise InputError(self.faults[name])
        cells = self.cells[list(names)].copy(deep=False)
        if len(cells.columns) > len(names):
            name = cells.columns[cells.columns.duplicated()][0]
            raise InputError(f"{self.source}: two columns are named {name!r}")
        for name in names if self.typed else ():
            cells[name] = hashable(cells[name])
        lacking = [name for name in names if cells[name].hasnans]
        if lacking and whole:
            raise InputError(
                f"{self.source}, row {cells[lacking[0]].isna().idxmax()}: has no cell for "
                f"{lacking[0]!r}, not even an empty one; is the row cut short?"
            )
        return cells.fillna("") if lacking else cells

    def column(self, *names: str, advice: str = "") -> pd.Series:
        return self.pick([self.need(*names, advice=advice)]).iloc[:, 0]

    def _lacks(self, name: str, advice: str = "") -> InputError:
        names = some_of(filter(None, self.cells.columns), _MOST_NAMES_SHOWN)
        return InputError(
            f"{self.source}: no column {name!r} among {names}{advice and '; '}{advice}"
        )


def hashable(cells: pd.Series) -> pd.Series:
    """Lists become tuples, and a missing value becomes empty text."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        with suppress(TypeError):  # Plain lists of labels go thirty times faster this way.
            places = defaultdict[object, int](count().__next__)
            codes = [places[tuple(cell)] for cell in map(list.copy, cells.to_numpy())]
            lists = pd.Index(list(places), tupleize_cols=False)
            return pd.Series(pd.Categorical.from_codes(codes, lists), cells.index, name=cells.name)
        cells = cells.map(_frozen)
    return cells.astype(object).where(cells.notna(), "") if cells.hasnans else cells


def _frozen(cell: object) -> object:
    if isinstance(cell, dict):
        return json.dumps(cell, default=str)
    return tuple(map(_frozen, cell)) if isinstance(cell, list | set | tuple | np.ndarray) else cell
