"""Loads a config file, and applies `--config.FIELD=VALUE` flags to a config."""

import argparse
import ast
import difflib
import runpy
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from madjax.config import get_config
from madjax.errors import InputError, some_of

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def load_config(path: Path) -> ConfigDict:
    """Runs the file's `get_config`. Outside a checkout, `experiments/NAME.py` is the wheel's."""
    if not path.is_file() and path.parent == Path("experiments"):
        packaged = Path(str(files("madjax.experiments"))) / path.name
        path = packaged if packaged.is_file() else path
    if not path.is_file():
        raise InputError(f"{path}: no such config file")
    try:
        config = runpy.run_path(str(path))["get_config"]()
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: get_config() failed: {type(error).__name__}: {cause}") from error
    if not isinstance(config, ConfigDict):
        raise InputError(f"{path}: get_config() must return a ConfigDict")
    return config.lock()


def parse_with_overrides(
    parser: argparse.ArgumentParser,
) -> tuple[argparse.Namespace, dict[str, str]]:
    """The parser's own flags, and the text given for each dotted config field."""
    parser.allow_abbrev = False
    _, rest = parser.parse_known_args()
    for flag in {word.partition("=")[0] for word in rest if word.startswith("--config.")}:
        parser.add_argument(flag, dest=flag, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    given = {k.removeprefix("--config."): v for k, v in vars(flags).items() if k.startswith("--")}
    return flags, given


def override(config: ConfigDict, given: Mapping[str, str]) -> ConfigDict:
    """Sets each field to its text, read as the type that the field has.

    A method axis also takes options that its config does not list; its learner checks those.
    """
    known = dict(fields(config.to_dict()))
    for name, text in given.items():
        axis, _, option = name.partition(".")
        if name in known:
            kind = str if name == "folds" else type(known[name])  # It holds a column or a number.
            config.update_from_flattened_dict({name: _typed(name, text, kind)})
        elif f"{axis}.name" in known and option.isidentifier():
            with config[axis].unlocked():
                config[axis][option] = _literal(text)
        elif axis not in config and axis in get_config():
            learner = (
                config.learner.name if isinstance(config.learner.name, str) else "of this config"
            )
            raise InputError(f"config.{name} is the transformer's; the learner {learner} has none")
        else:
            raise unknown_field(name, list(known))
    return config


def override_each(configs: Sequence[ConfigDict], given: Mapping[str, str]) -> None:
    """Sets each field in those of `configs` that have it."""
    known = [dict(fields(config.to_dict())) for config in configs]
    everything = sorted(set().union(*known))
    for name in given.keys() - everything:
        raise unknown_field(name, everything)
    for config, own in zip(configs, known, strict=True):
        override(config, {name: text for name, text in given.items() if name in own})


def _typed(name: str, text: str, kind: type) -> Any:
    try:
        return _BOOLEANS[text.lower()] if kind is bool else kind(text)
    except KeyError, TypeError, ValueError:
        raise InputError(f"config.{name} must be {kind.__name__}, not {text!r}") from None


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize())
    except SyntaxError, ValueError:
        return text


def unknown_field(name: str, known: Sequence[str]) -> InputError:
    close = difflib.get_close_matches(name, known)
    hint = f"did you mean {some_of(close)}?" if close else f"there are {some_of(known, 40)}"
    return InputError(f"unknown config field {name!r}; {hint}")


def fields(
    config: Mapping[str, Any], prefix: str = "", dot: str = "."
) -> Iterator[tuple[str, Any]]:
    """Each dotted field name, with its value."""
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from fields(value, f"{prefix}{name}{dot}", dot)
        else:
            yield prefix + name, value


def describe(config: ConfigDict) -> str:
    """For a command's help."""
    lines = [f"  --config.{name}={value}" for name, value in fields(config.to_dict())]
    return "\n".join(["config fields and their defaults:", *lines])
