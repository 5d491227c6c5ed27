"""The one error that commands show as a single line."""

from collections.abc import Iterable


class InputError(ValueError):
    """A fault that the user can mend. The message names the file, the place and the cause."""


def some_of(names: Iterable[object], most: int = 5) -> str:
    """Quotes the first few names for a message, and counts the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
