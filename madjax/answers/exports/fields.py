"""What the readers of exports share."""

from collections.abc import Iterable
from typing import Any

from madjax.answers.layout import Layout
from madjax.tables import Table

STATUS = "{status}"  # the column that says why a row is no vote, and is empty for a vote
NO_ANSWER = "{no answer}"  # in a row that answers only other questions
Adapted = tuple[Table, Layout] | None


def with_defaults(table: Table, layout: Layout, **defaults: Any) -> Layout:
    """The user's flags come first, and then the standard columns."""
    if layout.annotator_columns or layout.item_columns:
        defaults.pop("item" if layout.item_columns else "annotator", None)
    if layout.annotator_columns or layout.item_columns or layout.class_columns or layout.rules:
        defaults.pop("labels", None)
    own = {f: getattr(layout, f) or table.find(*layout.names(f)) for f in defaults}
    return layout._replace(**{field: own[field] or defaults[field] for field in defaults})


def is_free_text(cells: Iterable[Any]) -> bool:
    """Exports seldom tell a choice from a remark, but choices recur."""
    texts = [text for text in map(str, cells) if text not in ("", NO_ANSWER)]
    return len(set(texts)) > 0.8 * len(texts) and any(" " in text for text in texts)
