"""Knows the text that a spreadsheet leaves in a CSV file where it has lost a cell's value."""

import pandas as pd

from madjax.errors import InputError, at

# Such as #N/A, #NAME? and #DIV/0!, in Excel's languages.
ERROR = "#(?:N/[A-Z]|NV|\u041d/\u0414|[¡¿]?[A-Z\u0410-\u042f/0]+[!?])"
_ROUNDED = r"\d[.,]\d{1,5}E\+[12]\d"


def refuse_lost(source: str, column: pd.Series, distinct: pd.Index) -> None:
    """Searches `column` only if one of its `distinct` cells is such a text."""
    for text in distinct[distinct.str.fullmatch(f"(?:{ERROR}|{_ROUNDED})")][:1]:
        cause = (
            "a spreadsheet's error in place of the value"
            if text.startswith("#")
            else "a long id that a spreadsheet has rounded"
        )
        raise InputError(
            f"{at(source, (column == text).idxmax())}: {column.name} is {text}, {cause}; go back "
            "to the file as it was before"
        )
