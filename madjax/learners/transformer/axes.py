"""The only place where a config's names become functions. It refuses a config that is wrong."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, Literal, NamedTuple, get_args, get_origin

from ml_collections import ConfigDict

from madjax import flags
from madjax.config import get_config
from madjax.errors import InputError, some_of
from madjax.learners.mad_gp import learner as mad_gp
from madjax.learners.transformer.network.annotators import ANNOTATOR_LAYERS
from madjax.methods import bias, ensembles, groups, losses, samplers, selection, weights
from madjax.methods.objective import example_losses

AXES: dict[str, dict[str, Callable[..., Any] | None]] = {
    "learner": {"transformer": None, "logistic": None, "mad_gp": mad_gp.Options},
    "loss": {
        "cross_entropy": losses.cross_entropy,
        "focal": losses.focal,
        "negative_tolerant": losses.negative_tolerant,
        "logit_adjusted": losses.logit_adjusted,
        "asymmetric": losses.asymmetric,
        "soft_cross_entropy": losses.soft_cross_entropy,
    },
    "weights": {
        "uniform": weights.uniform,
        "inverse_root": weights.inverse_root,
        "class_balanced": weights.class_balanced,
        "rebalanced": weights.rebalanced,
    },
    "sampler": {
        "shuffle": samplers.shuffle,
        "class_aware": samplers.class_aware,
        "speaker_balanced": samplers.speaker_balanced,
    },
    "bias": {"none": None, "ids": bias.FromIds, "streams": bias.FromStreams},
    "ensemble": {
        "none": ensembles.alone,
        "product_of_experts": ensembles.product_of_experts,
        "learned_mixin": ensembles.learned_mixin,
    },
    "selection": {
        "none": None,
        "co_teaching": selection.co_teaching,
        "co_teaching_plus": selection.co_teaching_plus,
    },
    "reweighting": {"none": None, "dro": groups.dro},
}
_NAMES_ONLY = ("learner", "bias")

# Each field's least value, and the value that it must stay below.
_RANGES = {
    "seed": (0, 2**31),
    "epochs": (1, math.inf),
    "batch_size": (1, 2**16),
    "learning_rate": (1e-12, math.inf),
    "checkpoint_steps": (1, math.inf),
    "micro_batch_tokens": (0, math.inf),
    "model.width": (1, math.inf),
    "model.heads": (1, math.inf),
    "model.hidden": (1, math.inf),
    "model.dropout": (0, 1),
    "loss.alpha": (0, 1),
    "loss.gamma": (0, math.inf),
    "ensemble.smoothing": (0, math.inf),
    "selection.noise_rate": (0, 1),
    "sampler.per_class": (0, math.inf),
    "loss.margin": (0, 1),
    "reweighting.step": (0, math.inf),
}


class Method(NamedTuple):
    objective: Callable[..., Any]
    weights: Callable[..., Any]
    sampler: Callable[..., Any]
    select: Callable[..., Any] | None
    bias: bias.FromIds | bias.FromStreams | None
    reweigh: Callable[..., Any] | None
    mad_gp: mad_gp.Options | None


def build_method(config: ConfigDict) -> Method:
    _check_fields(config)
    chosen: dict[str, Any] = {axis: _entry(axis, config[axis].to_dict()) for axis in AXES}
    _check_ranges(config)
    _check_pairings(config)
    options = chosen["learner"] and chosen["learner"]()
    for name in ("votes", "own_threshold") if options else ():
        if not 0 <= getattr(options, name) <= 1:
            raise InputError(f"config.learner.{name} must be from 0 to 1")
    source = chosen["bias"] and chosen["bias"]()
    if isinstance(source, bias.FromIds) and not any(source):
        raise InputError("config.bias needs the annotator or the speaker")
    return Method(
        objective=_bound(example_losses, ensemble=chosen["ensemble"], loss=chosen["loss"]),
        weights=chosen["weights"],
        sampler=chosen["sampler"],
        select=chosen["selection"],
        bias=source,
        reweigh=chosen["reweighting"],
        mad_gp=options,
    )


def _check_pairings(config: ConfigDict) -> None:
    if config.annotator_layer not in (layers := ["none", *ANNOTATOR_LAYERS]):
        raise InputError(
            f"config.annotator_layer is {config.annotator_layer!r}; choose {some_of(layers)}"
        )
    plain = get_config()
    changed = {axis for axis in AXES if config[axis].name != plain[axis].name}
    changed |= {"annotator_layer"} if config.annotator_layer != "none" else set()
    if ("bias" in changed) != ("ensemble" in changed):
        raise InputError("config.bias and config.ensemble go together: set both or neither")
    clashes = [("selection", "reweighting"), ("annotator_layer", "ensemble")]
    for first, second in clashes + [("learner", axis) for axis in sorted(changed - {"learner"})]:
        if {first, second} <= changed:
            raise InputError(f"config.{first} and config.{second} cannot both be changed")


@cache
def _bound(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Equal choices give one object, so that runs share a compiled step."""
    return partial(function, **options)


def _entry(axis: str, options: dict[str, Any]) -> Callable[..., Any] | None:
    name = options.pop("name")
    if (axis in _NAMES_ONLY or not callable(name)) and name not in AXES[axis]:
        raise InputError(f"config.{axis}.name is {name!r}; choose {some_of(AXES[axis], 20)}")
    if callable(name) and (not inspect.isfunction(name) or name.__closure__):
        # A run could not record the values that a partial or a closure holds.
        raise InputError(f"config.{axis} takes a plain function; give its settings as options")
    function = name if callable(name) else AXES[axis][name]
    _check_options(axis, options, inspect.signature(function).parameters if function else {})
    hashable = {k: tuple(v) if isinstance(v, list) else v for k, v in options.items()}
    return function and _bound(function, **hashable)


def _check_options(
    axis: str, options: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]
) -> None:
    for option, value in options.items():
        if option not in parameters:
            known = [f"{axis}.{p.name}" for p in parameters.values() if p.default is not p.empty]
            raise flags.unknown_field(f"{axis}.{option}", [f"{axis}.name", *known])
        kind, default = parameters[option].annotation, parameters[option].default
        if isinstance(value, str) and (isinstance(default, int | float) or float in get_args(kind)):
            raise InputError(f"config.{axis}.{option} cannot be the text {value!r}")
        if get_origin(kind) is Literal and value not in get_args(kind):
            allowed = some_of(get_args(kind))
            raise InputError(f"config.{axis}.{option} is {value!r}; choose {allowed}")


def _check_fields(config: ConfigDict) -> None:
    given, known = (dict(flags.fields(c.to_dict())) for c in (config, get_config()))
    for name in given:
        if name not in known and name.partition(".")[0] not in AXES:
            raise flags.unknown_field(name, list(known))
    if missing := [name for name in known if name not in given]:
        raise InputError(f"the config lacks {some_of(missing)}; start from config.get_config()")


def _check_ranges(config: ConfigDict) -> None:
    given = dict(flags.fields(config.to_dict()))
    for name, (least, limit) in _RANGES.items():
        own_function = callable(given.get(name.partition(".")[0] + ".name"))
        if given.get(name) is not None and not own_function and not least <= given[name] < limit:
            below = f" and below {limit}" if limit < math.inf else ""
            raise InputError(f"config.{name} is {given[name]}; it must be at least {least}{below}")
    if config.model.width % config.model.heads:
        raise InputError("config.model.width must be a multiple of config.model.heads")
