"""How hosts share an extraction. The first plans it and alone writes; all encode.

Every host must make these calls in the same order. Alone, a host exchanges nothing.
"""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from madjax import hosts
from madjax.data_tools.encoders import Encoded, Features
from madjax.errors import InputError
from madjax.files import digest, read_arrays


class Done(NamedTuple):
    job: int
    source: int  # its place in the job
    result: Encoded | InputError


def told_by_first(work: Callable[[], Any]) -> Any:
    """Runs `work` on the first host alone. All get its result, which JSON must be able to hold."""
    value = hosts.from_first(work)
    if not jax.distributed.is_initialized():
        return value
    return json.loads(
        hosts.sent_by_first(np.frombuffer(json.dumps(value).encode(), "u1")).tobytes()
    )


def check_alike(what: str, value: Any) -> None:
    if len(set(hosts.from_each(np.array(digest(value), "S10")))) > 1:
        raise InputError(f"the hosts differ in their {what}; give all the same")


def gathered(own: Iterator[list[Done]]) -> Iterator[list[Done]]:
    """On the first host, all hosts' results as they come. The others get as many empty lists."""
    if not jax.distributed.is_initialized():
        yield from own
        return
    while True:
        batch = hosts.together(lambda: next(own, None))
        message = np.frombuffer(b"" if batch is None else _as_bytes(batch), "u1")
        sizes = hosts.from_each(np.array(len(message)))
        if not sizes.any():
            return
        # Each size of exchange is compiled, so there are few.
        room = 1 << int(sizes.max()).bit_length()
        messages = hosts.from_each(np.pad(message, (0, room - len(message))))
        sent = [m[:size].tobytes() for m, size in zip(messages, sizes, strict=True) if size]
        yield (
            [done for message in sent for done in _from_bytes(message)] if hosts.is_first() else []
        )


def _as_bytes(batch: list[Done]) -> bytes:
    notes: list[list[Any]] = []
    arrays: dict[str, Any] = {}
    for number, (job, source, result) in enumerate(batch):
        if isinstance(result, InputError):
            notes.append([job, source, f"on host {jax.process_index()}: {result}", 0, False])
        else:
            notes.append([job, source, "", int(result.faceless), result.silent])
            arrays |= {f"{name} {number}": x for name, x in result.features._asdict().items()}
    buffer = io.BytesIO()
    np.savez(buffer, notes=np.array(json.dumps(notes), "S"), **arrays)
    return buffer.getvalue()


def _from_bytes(message: bytes) -> Iterator[Done]:
    arrays = read_arrays(io.BytesIO(message))
    for number, (job, source, fault, *remarks) in enumerate(json.loads(arrays["notes"].item())):
        if fault:
            yield Done(job, source, InputError(fault))
        else:
            features = Features(*(arrays[f"{name} {number}"] for name in Features._fields))
            yield Done(job, source, Encoded(features, *remarks))
