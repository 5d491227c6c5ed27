"""The only place where a config's learner section becomes a learner and its options."""

import importlib
import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from madjax import flags
from madjax.config import SHARED, get_config
from madjax.errors import InputError, some_of
from madjax.learners.contract import Learner

# Imported on use, since start-up is most of a prediction's time.
BUILT_IN = {
    "transformer": "madjax.learners.transformer.learner",
    "mad_gp": "madjax.learners.mad_gp.learner",
    "logistic": "madjax.learners.logistic",
}


class Chosen(NamedTuple):
    name: str  # as a run stores it
    learner: Learner
    options: Any
    config: dict[str, Any]  # every field that is read, with the options' defaults filled in


def learner_of(choice: str | Learner) -> tuple[str, Learner]:
    """A learner of the user's own is named after its `fit`."""
    if isinstance(choice, Learner):
        if not all(
            inspect.isfunction(f) and not f.__closure__ for f in (choice.fit, choice.predict)
        ):
            # A run could not record the values that a partial or a closure holds.
            raise InputError("a learner takes plain functions; give their settings as options")
        return f"own:{choice.fit.__qualname__}", choice
    if not isinstance(choice, str) or choice not in BUILT_IN:
        raise InputError(
            f"config.learner.name is {choice!r}; choose {some_of(BUILT_IN)}, or give a Learner"
        )
    return choice, importlib.import_module(BUILT_IN[choice]).LEARNER


def choose_learner(config: ConfigDict) -> Chosen:
    """Refuses a wrong setting, and one that the learner would not read."""
    given, usual = config.to_dict(), get_config().to_dict()
    if missing := [name for name in SHARED if name not in given]:
        raise InputError(f"the config lacks {some_of(missing)}; start from config.get_config()")
    known = dict(flags.fields(usual))
    for field in given.keys() - usual.keys():
        raise flags.unknown_field(field, list(known))
    if not 0 <= config.seed < 2**31:
        raise InputError(f"config.seed is {config.seed}; it must be at least 0 and below {2**31}")
    read = {field: given.pop(field) for field in SHARED}
    section = dict(read["learner"])
    name, learner = learner_of(section.pop("name"))
    if learner.top_level:
        options = {field: usual[field] for field in learner.options._fields} | given
        _check_options(section, {}, name)
        read |= options
    else:
        for field, value in flags.fields(given):
            if value != known.get(field):
                raise InputError(
                    f"config.{field} is set, and the learner {name!r} does not read it"
                )
        _check_options(section, learner.options._field_defaults, name)
        options = learner.options._field_defaults | section
        read["learner"] = read["learner"] | options
    chosen = Chosen(name, learner, learner.options(**options), read)
    getattr(chosen.options, "check", lambda: None)()
    return chosen


def _check_options(given: Mapping[str, Any], defaults: Mapping[str, Any], name: str) -> None:
    for option, value in given.items():
        if option not in defaults:
            has = some_of((f"learner.{own}" for own in defaults), 20) or "no such options"
            raise InputError(f"config.learner.{option} is not read by {name!r}, which has {has}")
        if isinstance(value, str) and isinstance(defaults[option], int | float):
            raise InputError(f"config.learner.{option} cannot be the text {value!r}")
