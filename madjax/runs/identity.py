"""All that decides a run's result: its settings, its data and the code that runs."""

import hashlib
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import madjax
from madjax.config import INCIDENTAL
from madjax.corpus.corpus import Corpus
from madjax.files import digest
from madjax.flags import fields
from madjax.learners.contract import Learner
from madjax.questions import MULTI_LABEL

CODE = "code"
# What an identity of format 1 or 2 leaves unsaid.
_UNSTATED = {
    "config.learner.name": "transformer",
    "config.annotator_layer": "none",
    "config.reweighting.name": "none",
    "config.folds": "",
    "kinds": [MULTI_LABEL],
}
_CAUSES = {
    "data": "its corpus had other labels, splits or features",
    "surroundings": "its corpus had other gold, folds, speakers or conversations",
    "own_code": "a file with your own functions has changed",
    CODE: "another version of madjax made it",
}


def plain_config(config: dict[str, Any]) -> dict[str, Any]:
    """The config as JSON holds it. A user's function stands as its name and its source's digest."""

    def described(own: Callable[..., Any] | Learner) -> str:
        function = _functions(own)[0]
        return f"{function.__qualname__}@{digest(_source(function))}"

    return json.loads(json.dumps(config, default=described))


def identity(config: dict[str, Any], corpus: Corpus) -> dict[str, Any]:
    plain = plain_config(config | {"folds": str(config["folds"] or "")})
    own = [function for _, value in fields(config) for function in _functions(value)]
    return (
        {f"config.{name}": value for name, value in fields(plain) if name not in INCIDENTAL}
        | corpus.digests()
        | {
            "kinds": [question.kind for question in corpus.questions],
            # Whole files, since a function's helpers and constants decide as much as it does.
            "own_code": digest(list(map(_file_of, own))),
            CODE: _package_digest(),
        }
    )


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> dict[str, str]:
    """By key, in words."""
    if CODE not in stored:  # Formats 1 and 2.
        unknown = {name: wanted[name] for name in ("surroundings", "own_code")}
        stored = {k: v for k, v in _UNSTATED.items() if k in wanted} | unknown | stored
    return {
        name: _CAUSES.get(name)
        or f"{name} is {stored.get(name)!r} there and {wanted.get(name)!r} here"
        for name in sorted(stored.keys() | wanted.keys(), key=lambda name: (name in _CAUSES, name))
        if stored.get(name) != wanted.get(name)
    }


def _functions(value: object) -> list[Callable[..., Any]]:
    if isinstance(value, Learner):
        return [value.fit, value.predict]
    return [value] if callable(value) else []


def _source(function: Callable[..., Any]) -> str:
    """What was typed at a prompt has only its compiled form."""
    with suppress(OSError):
        return inspect.getsource(function)
    code = function.__code__
    return repr((code.co_code, [c for c in code.co_consts if not inspect.iscode(c)], code.co_names))


def _file_of(function: Callable[..., Any]) -> str:
    path = Path(function.__code__.co_filename)
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else _source(function)


@cache
def _package_digest() -> str:
    package, source = Path(madjax.__file__).parent, hashlib.sha256(madjax.__version__.encode())
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] not in ("data_tools", "experiments", "reports"):
            source.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return source.hexdigest()[:10]
