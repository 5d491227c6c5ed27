"""The one set-up of Jinja."""

import math

import jinja2

from madjax.pages.names import shorten


def number(value: float | None, digits: int = 2) -> str:
    return "" if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def templates_of(package: str) -> jinja2.Environment:
    """For the files of `package`, and the style that all pages share."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(p, "") for p in (package, "madjax.pages")]
        ),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),  # Compiling takes longer than filling in.
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, shorten=shorten, thousands="{:,}".format)
    return environment
