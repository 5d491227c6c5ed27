import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from madjax.corpus import store
from madjax.corpus.features import MOST_FRAMES, read_features
from madjax.errors import InputError

ENCODER = store.Encoder("test", "abc", {"frame_rate": 5.0})
FRAMES = {"a": np.arange(6.0).reshape(3, 2), "b\n喜": np.full((1, 2), 1e16)}


@contextmanager
def extend(folder, encoder, width):
    with store.extend_streams(folder.parent.parent, {folder.name: (encoder, width)}) as writers:
        yield writers[folder.name]


@pytest.fixture
def folder(tmp_path):
    folder = store.stream_folder(tmp_path, "speech")
    with extend(folder, ENCODER, 2) as writer:
        for item, frames in FRAMES.items():
            writer.add(item, frames)
    return folder


def stored(folder, items=tuple(FRAMES)):
    ragged = store.read_items(store.open_stream(folder), items)
    return [ragged.item(index).tolist() for index in range(len(items))]


def test_items_come_back_in_the_order_asked(folder):
    expected = [FRAMES["b\n喜"].astype("f4").tolist(), [], FRAMES["a"].tolist()]
    assert stored(folder, ["b\n喜", "absent", "a"]) == expected


def test_a_write_killed_halfway_is_resumed(folder):
    before = stored(folder)
    with (folder / "values.f32").open("ab") as values, (folder / "index.jsonl").open("ab") as index:
        values.write(b"x" * 13)
        index.write(b'["c", 4, ')
    with extend(folder, ENCODER, 2) as writer:
        writer.add("c", np.array([[7, 8]]))
    assert stored(folder, [*FRAMES, "c"]) == [*before, [[7, 8]]]


def test_an_interrupted_stream_is_kept_but_not_trained_on(folder):
    with pytest.raises(KeyboardInterrupt), extend(folder, ENCODER, 2) as writer:
        writer.add("c", np.ones((1, 2)))
        raise KeyboardInterrupt
    assert "c" in store.open_stream(folder).entries
    with pytest.raises(InputError, match="has not finished"):
        stored(folder)


def test_another_encoder_starts_afresh(folder):
    with extend(folder, ENCODER._replace(weights="def"), 3) as writer:
        writer.add("c", np.ones((1, 3)))
    assert list(store.open_stream(folder).entries) == ["c"]


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_failed_replacement_names_the_item_and_loses_nothing(folder, value):
    before = stored(folder)
    with (
        pytest.raises(InputError, match="item 'c' in stream 'speech' has a non-finite"),
        store.replace_stream(folder, ENCODER, 2) as writer,
    ):
        writer.add("c", np.array([[0, value]]))
    assert stored(folder) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-3], "damaged: the features of item 'b"),
        (lambda data: b"\x01" + data[1:], "damaged: the features of item 'a'"),
        (lambda data: np.float32("nan").tobytes() + data[4:], "'a' in stream 'speech' has a non-f"),
    ],
)
def test_damage_is_found_before_use(folder, damage, message):
    path = folder / "values.f32"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        stored(folder)


def test_layers_are_kept_beside_the_frames_through_a_rewrite_and_checked(tmp_path):
    folder, layers = store.stream_folder(tmp_path, "speech"), np.array([0.5, -2, 3, 0.1, 7])
    with extend(folder, ENCODER._replace(layers=[3, 2]), 2) as writer:
        writer.add("a", np.ones((9, 2)), layers=np.zeros(5))
        writer.add("gone", np.zeros((0, 2)))
        for item, frames in FRAMES.items():
            writer.add(item, frames, layers=layers * len(frames))
    content = (folder / "values.f32").read_bytes()
    assert len(content) == 8 * (3 + 2 + 1 + 2)
    assert stored(folder) == [frames.astype("f4").tolist() for frames in FRAMES.values()]
    ragged = store.read_items(store.open_stream(folder), list(FRAMES))
    np.testing.assert_allclose([ragged.layers(0), ragged.layers(1)], [3 * layers, layers], 1e-3)

    (folder / "values.f32").write_bytes(content[:-7] + b"x" + content[-6:])
    assert store.damaged_items(store.open_stream(folder)) == {"b\n喜"}


def test_a_later_format_is_refused(folder):
    path = folder / "stream.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 4}))
    with pytest.raises(InputError, match="format version 4"):
        store.open_stream(folder)


def test_a_second_writer_is_refused(folder):
    with (
        extend(folder, ENCODER, 2),
        pytest.raises(InputError, match="another madjax process"),
        extend(folder, ENCODER, 2),
    ):
        pass


def test_a_stream_name_cannot_leave_the_corpus(tmp_path):
    with pytest.raises(InputError, match="cannot name a stream"):
        store.stream_folder(tmp_path, "../x")


def test_an_utterance_past_the_limit_is_refused(folder, tmp_path):
    with extend(folder, ENCODER, 2) as writer:
        writer.add("long", np.zeros((MOST_FRAMES + 1, 2)))
    with pytest.raises(InputError, match="'long' has 8,193 frames"):
        read_features(tmp_path, ["speech"], pd.DataFrame({"item": ["a", "long"]}))
