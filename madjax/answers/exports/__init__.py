"""Reads other tools' exports by their own rules. Each reader leaves other tables as they are."""

from madjax.answers.exports import crowds, label_studio, records, surveys
from madjax.answers.layout import Layout
from madjax.errors import InputError
from madjax.tables import Table

_READERS = {
    "Label Studio": label_studio.read,
    "Prodigy": records.read_prodigy,
    "Argilla": records.read_argilla,
    "a crowd platform": crowds.read_platform,
    "Qualtrics": surveys.read_qualtrics,
    "Google Forms": surveys.read_google_form,
    "a dataset": records.read_parallel_lists,
    "crowd-kit": crowds.read_crowd_kit,
}


def adapt(table: Table, layout: Layout) -> tuple[Table, Layout]:
    """A plain table, and the layout with what the export tells of itself filled in."""
    for tool, read in _READERS.items() if len(table.cells) else ():
        try:
            if found := read(table, layout):
                return found
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{table.source}: not as {tool} exports it: {cause}") from error
    return table, layout
