"""The one error that commands show as a single line."""

from collections.abc import Iterable

_LONGEST = 100


class InputError(ValueError):
    """A fault that the user can mend. The message names the file, the place and the cause."""


def at(source: object, row: object) -> str:
    """A row's place, for a message. Where tables are read as one, `row` is (source, row)."""
    return "{}, row {}".format(*(row if isinstance(row, tuple) else (source, row)))


def check_limit(source: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{source}: {count:,} {what}, and the limit is {limit:,}")


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def some_of(names: Iterable[object], most: int = 5) -> str:
    """Quotes the first few names for a message, and counts the rest."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    shown = (text if len(text) <= _LONGEST else text[:_LONGEST] + "..." for text in texts[:most])
    return ", ".join(map(repr, shown)) + rest
