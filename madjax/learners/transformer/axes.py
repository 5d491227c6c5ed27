"""The transformer's options, and the only place where their names become functions."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, Literal, NamedTuple, get_args, get_origin

from madjax import flags
from madjax.config import get_config
from madjax.corpus.features import matching
from madjax.errors import InputError, some_of
from madjax.learners.transformer.network.annotators import ANNOTATOR_LAYERS
from madjax.methods import bias, ensembles, groups, losses, samplers, selection, weights
from madjax.methods.objective import example_losses
from madjax.questions import RATING, Question

AXES: dict[str, dict[str, Callable[..., Any] | None]] = {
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
_NAMES_ONLY = ("bias",)

# Each field's least value, and the value that it must stay below.
_RANGES = {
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


class Options(NamedTuple):
    """`madjax.config.get_config` has the defaults. An axis is a dict of a name and its options."""

    epochs: int
    batch_size: int
    learning_rate: float
    model: dict[str, Any]
    loss: dict[str, Any]
    weights: dict[str, Any]
    sampler: dict[str, Any]
    bias: dict[str, Any]
    ensemble: dict[str, Any]
    selection: dict[str, Any]
    reweighting: dict[str, Any]
    annotator_layer: str
    micro_batch_tokens: int
    checkpoint_steps: int

    def check(self) -> None:
        build_method(self)


class Method(NamedTuple):
    objective: Callable[..., Any]
    weights: Callable[..., Any]
    sampler: Callable[..., Any]
    select: Callable[..., Any] | None
    bias: bias.FromIds | bias.FromStreams | None
    reweigh: Callable[..., Any] | None


def build_method(config: Options) -> Method:
    chosen: dict[str, Any] = {axis: _entry(axis, dict(getattr(config, axis))) for axis in AXES}
    _check_ranges(config)
    _check_pairings(config)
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
    )


def unsuited(options: Options, streams: list[str], questions: tuple[Question, ...]) -> str:
    source = build_method(options).bias
    if isinstance(source, bias.FromStreams) and not matching(streams, source.streams):
        return f"needs a {source.streams.strip('*')} stream"
    for_classes = _changed(options) - {"selection", "reweighting", "ensemble"}
    for_classes -= {"sampler"} if options.sampler["name"] == "speaker_balanced" else set()
    if for_classes and any(question.kind == RATING for question in questions):
        return f"cannot learn ratings, since its {min(for_classes)} is made for classes"
    return ""


def _changed(options: Options) -> set[str]:
    """The axes on which a method is not plain training."""
    plain = get_config()
    changed = {axis for axis in AXES if getattr(options, axis)["name"] != plain[axis].name}
    return changed | ({"annotator_layer"} if options.annotator_layer != "none" else set())


def _check_pairings(config: Options) -> None:
    if config.annotator_layer not in (layers := ["none", *ANNOTATOR_LAYERS]):
        raise InputError(
            f"config.annotator_layer is {config.annotator_layer!r}; choose {some_of(layers)}"
        )
    changed = _changed(config)
    if ("bias" in changed) != ("ensemble" in changed):
        raise InputError("config.bias and config.ensemble go together: set both or neither")
    for first, second in ("selection", "reweighting"), ("annotator_layer", "ensemble"):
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


def _check_ranges(config: Options) -> None:
    given = dict(flags.fields(config._asdict()))
    for name in config.model.keys() ^ get_config().model.keys():
        raise flags.unknown_field(f"model.{name}", list(_RANGES))
    for name, (least, limit) in _RANGES.items():
        own_function = callable(given.get(name.partition(".")[0] + ".name"))
        if given.get(name) is not None and not own_function and not least <= given[name] < limit:
            below = f" and below {limit}" if limit < math.inf else ""
            raise InputError(f"config.{name} is {given[name]}; it must be at least {least}{below}")
    if config.model["width"] % config.model["heads"]:
        raise InputError("config.model.width must be a multiple of config.model.heads")
