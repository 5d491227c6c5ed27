"""Two hosts of two devices store what one host does, although one of them was killed."""

import shutil
import signal

import numpy as np
import pytest

from madjax.corpus import store
from madjax.errors import InputError
from tests.data_tools.support import run, write_tone
from tests.loopback import launch

FILES, CLIPS = 24, 4  # in each


def stored(corpus):
    stream = store.open_stream(corpus / "features/speech")
    items = sorted(stream.entries)
    frames = store.read_items(stream, items)
    return {item: np.r_[frames.item(n).ravel(), frames.layers(n)] for n, item in enumerate(items)}


def test_two_hosts_resume_after_a_kill_and_store_what_one_does(tmp_path, small_whisper):
    alone, first, second = (tmp_path / name for name in ("alone", "first", "second"))
    alone.mkdir()
    rows = "item,audio,start,end\n"
    for file in range(FILES):
        write_tone(alone / f"{file}.wav", 200 + 40 * file)
        rows += "".join(f"{file}-{n},{file}.wav,{n / 9},{n / 9 + 0.5}\n" for n in range(CLIPS))
    (alone / "utterances.csv").write_text(rows)
    for copy in first, second:  # The hosts have no disk in common.
        shutil.copytree(alone, copy)
    encoder = f"--config.speech.encoder={small_whisper}"
    run("data_tools.extract", alone, encoder)

    survivor, killed = launch("tests.data_tools.host", ["die", ".", encoder], [first, second], "1")
    assert killed.code == -signal.SIGKILL
    assert "error: a host failed" in survivor.stderr
    with pytest.raises(InputError, match="has not finished"):
        stored(first)
    kept = store.open_stream(first / "features/speech").entries
    assert sum(int(item.split("-")[0]) % 2 for item in kept) == 12  # Those were host 1's.

    # Only host 0's store now names the encoder. Two new jobs come first, and one falls to host 1.
    for corpus in first, second:
        for name in "ab":
            write_tone(corpus / f"{name}.wav", 300 if corpus == first else 301)
            rows_of_file = (f"{name}{n},{name}.wav,{n / 20},{n / 20 + 0.5}\n" for n in range(5))
            with (corpus / "utterances.csv").open("a") as table:
                table.writelines(rows_of_file)
    ended = launch("tests.data_tools.host", ["finish", "."], [first, second], "2")
    assert "on host 1: b.wav: differs from host 0's copy" in ended[0].stderr
    assert all("5 clips failed" in host.seen["refusal"] for host in ended)
    clips = [list(host.seen["clips"].values()) for host in ended]
    assert [len(by_device) for by_device in clips] == [2, 2]
    assert np.sum(clips) == FILES * CLIPS - len(kept) + 5
    assert not (second / "features").exists()
    shared, expected = stored(first), stored(alone)
    assert shared.keys() - expected.keys() == {f"a{n}" for n in range(5)}
    for item, features in expected.items():
        np.testing.assert_allclose(shared[item], features, atol=2e-3)
