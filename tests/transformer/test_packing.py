"""Properties of the plan and the packing, for any lengths, devices and platform."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from madjax.learners.transformer.batching.packing import pack
from madjax.learners.transformer.batching.row_plan import plan_rows
from madjax.learners.transformer.scaling import fit_scaling
from madjax.types import Ragged
from tests.support import ragged

BATCH = 20


def mesh(platform, hosts_of_devices):
    """All that packing asks of a mesh. This process is host 0."""
    devices = [SimpleNamespace(platform=platform, process_index=h) for h in hosts_of_devices]
    return SimpleNamespace(devices=np.array(devices), size=len(devices))


class Case(NamedTuple):
    streams: list
    items: np.ndarray  # with repeats, as samplers give them
    tokens: int
    platform: str
    devices: int


@st.composite
def cases(draw):
    length = st.integers(0, 9) | st.integers(0, 300) | st.integers(0, 2700)
    utterance = st.tuples(*[length] * draw(st.integers(1, 3)))
    lengths = draw(st.lists(utterance, min_size=1, max_size=12))
    return Case(
        [ragged(np.random.default_rng(0), column, 2) for column in zip(*lengths, strict=True)],
        np.array(draw(st.lists(st.integers(0, len(lengths) - 1), min_size=1, max_size=BATCH))),
        draw(st.sampled_from([0, 1, 64, 1000])),
        draw(st.sampled_from(["cpu", "tpu"])),
        draw(st.sampled_from([1, 2, 8])),
    )


def unpacked(case, hosts_of_devices):
    """Each example that this host's devices will compute, with its frames and their positions."""
    plan = plan_rows(case.streams, BATCH, case.tokens, mesh(case.platform, hosts_of_devices))
    for rows, used in pack(plan, case.items):
        live = (np.arange(len(rows.slot) // len(used)) < used[:, None]).ravel()
        assert (rows.example[~live] == BATCH).all()
        assert case.platform == "cpu" or rows.slot.shape[-1] % 128 == 0
        for micro in np.flatnonzero(live):
            tokens = np.concatenate([section[micro] for section in rows.sections], axis=1)
            assert not tokens[rows.slot[micro] < 0].any()
            for row, slot in np.argwhere(rows.example[micro] < BATCH):
                own = rows.slot[micro, row] == slot
                yield (
                    rows.example[micro, row, slot],
                    tokens[row, own],
                    rows.position[micro, row, own],
                )


@settings(max_examples=100)
@given(cases())
def test_packing_keeps_every_frame_once_and_in_order(case):
    seen = []
    for example, tokens, positions in unpacked(case, [0] * case.devices):
        seen.append(example)
        frames = [stream.item(case.items[example]) for stream in case.streams]
        np.testing.assert_array_equal(tokens, np.concatenate(frames))
        assert list(positions) == [time for part in frames for time in range(len(part))]
    assert sorted(seen) == list(range(len(case.items)))


@given(cases())
def test_two_hosts_pack_each_example_once_between_them(case):
    shares = (unpacked(case, np.repeat(hosts, case.devices)) for hosts in ([0, 1], [1, 0]))
    assert sorted(seat[0] for share in shares for seat in share) == list(range(len(case.items)))


def work(plan, items):
    """The tokens that the devices compute, and the buffers' shapes."""
    packed = pack(plan, items)
    tokens = sum(used.sum() * rows.slot[0].size for rows, used in packed)
    return tokens, tuple(rows.slot.shape for rows, _ in packed)


@pytest.mark.parametrize("spread", [0.1, 0.6, 1.2])
def test_an_epoch_packs_tightly_in_one_set_of_shapes_whatever_one_long_utterance(spread):
    rng, devices = np.random.default_rng(0), mesh("cpu", [0, 0])
    lengths = np.ceil(rng.lognormal(3, spread, 3001).clip(max=900)).astype(int)
    lengths[-1] = 4000
    streams = [ragged(rng, lengths, 1), ragged(rng, lengths // 2, 1)]
    plan, batches = plan_rows(streams, 100, mesh=devices), np.arange(3000).reshape(-1, 100)
    tokens, shapes = zip(*(work(plan, items) for items in batches), strict=True)
    assert len({*shapes, work(plan, np.arange(2901, 3001))[1]}) == 1
    assert sum(stream.length[:-1].sum() for stream in streams) > 0.85 * sum(tokens)


def test_scaling_uses_only_the_given_items_and_copes_with_huge_and_constant_values():
    values = np.array([[1e16, 0.1], [3e16, 0.1], [8e16, 0.1], [-5, 99]], "f4")
    frames = Ragged(values, np.array([0, 2, 3]), np.array([2, 1, 1]))
    mean, factor = fit_scaling(frames, np.array([0, 1]))
    np.testing.assert_allclose(mean, [4e16, 0.1], rtol=1e-6)
    np.testing.assert_allclose(factor, [1 / np.std([1e16, 3e16, 8e16]), 0], rtol=1e-6)
