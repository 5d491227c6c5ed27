"""MTurk's batches, Toloka's results and crowd-kit's tables."""

from dataclasses import replace

from madjax.answers.exports.fields import STATUS, Adapted, is_free_text, with_defaults
from madjax.answers.layout import FILE, Layout
from madjax.tables import Table

_NO_VOTE = ("rejected", "expired", "skipped", "active")


def read_platform(table: Table, layout: Layout) -> Adapted:
    status = table.find("AssignmentStatus", "ASSIGNMENT:status")
    worker = table.find("WorkerId", "ASSIGNMENT:worker_id")
    cells, names = table.cells, table.cells.columns
    inputs = [name for name in names if name.upper().startswith("INPUT:")]
    answers = [name for name in names if name.upper().startswith(("OUTPUT:", "ANSWER."))]
    if not (status or (worker and answers)):
        return None
    if status:
        state = cells[status].fillna("").str.casefold()
        cells = cells.drop(columns=status).assign(**{STATUS: state.where(state.isin(_NO_VOTE), "")})
    item = inputs[0] if len(inputs) == 1 else table.find("HITId", "ASSIGNMENT:task_id")
    if FILE in names and (given := [name for name in names if name.startswith("Input.")]):
        item = given[0] if len(given) == 1 else None  # Each batch gives a recording a new HITId.
    filled = cells[answers].fillna("").astype(str)
    choices = [name for name in answers if not is_free_text(filled[name])] or answers
    ticks = filled[choices].map(str.casefold).isin(["true", "false", ""]).all(axis=None)
    if ticks and len(choices) > 1 and not (layout.labels or layout.rules or layout.class_columns):
        layout = layout._replace(class_columns=choices)
    # An MTurk form also returns its hidden fields, so among several the user chooses.
    labels = ",".join(choices) if inputs or len(choices) == 1 else None
    layout = with_defaults(table, layout, item=item, annotator=worker, labels=labels)
    return replace(table, cells=cells), layout


def control_answers(table: Table) -> Table | None:
    """The rows of Toloka's control tasks, with the right answers in place of the workers'."""
    prefix = table.cells.columns.str.upper().str[:7]
    filled = table.cells.loc[:, prefix == "GOLDEN:"].fillna("") != ""
    if not filled.to_numpy().any():
        return None
    names = {name: f"OUTPUT:{name[7:]}" for name in filled.columns[filled.any()]}
    cells = table.cells.loc[filled.any(axis="columns"), prefix != "OUTPUT:"].rename(columns=names)
    gone = [STATUS, table.find("ASSIGNMENT:status")]
    return replace(table, cells=cells.drop(columns=gone, errors="ignore"), notes=[])


def read_crowd_kit(table: Table, layout: Layout) -> Adapted:
    """There, a missing label is no vote."""
    found = [table.find(*layout.names(field)) or "" for field in ("item", "annotator", "labels")]
    if [name.casefold() for name in found] != ["task", "worker", "label"] or "" in layout.none:
        return None
    gaps = (table.column("label") == "").any()
    return table, layout._replace(skip=[*[""] * int(gaps), *layout.skip])
