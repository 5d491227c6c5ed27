import av
import numpy as np
import pytest

from madjax.data import store
from madjax.data.features import read_features
from madjax.data.utterances import read_utterances
from madjax.data_tools.arrays import store_arrays
from madjax.data_tools.audio import cut, decode_audio
from madjax.data_tools.encoders.whisper import Whisper
from madjax.data_tools.speech import extract_speech
from madjax.errors import InputError
from tests.support import command, refusal


def write_tone(path, hertz=440, seconds=1.0, codec="pcm_s16le", options=None):
    """48 kHz stereo."""
    wave = 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(48_000 * seconds)) / 48_000)
    frame = av.AudioFrame.from_ndarray(np.stack([wave, wave]).astype("f4"), "fltp", "stereo")
    frame.sample_rate, frame.pts = 48_000, 0
    with av.open(str(path), "w", options=options) as container:
        track = container.add_stream(codec, 48_000, layout="stereo")
        container.mux([*track.encode(frame), *track.encode(None)])


def frames_of(corpus, name, *items):
    ragged = store.read_items(store.open_stream(corpus / "features" / name), items)
    return [ragged.item(index) for index in range(len(items))]


def test_stereo_aac_becomes_16_khz_mono(tmp_path):
    write_tone(tmp_path / "a.m4a", codec="aac")
    samples = decode_audio(tmp_path / "a.m4a")
    assert len(samples) == pytest.approx(16_000, abs=400)
    assert np.abs(np.fft.rfft(samples[:16_000])).argmax() == 440
    assert samples.std() == pytest.approx(0.5 / 2**0.5, rel=0.05)


@pytest.mark.parametrize("options", [None, {"movflags": "faststart"}])
def test_a_truncated_recording_is_an_error(tmp_path, options):
    path = tmp_path / "a.m4a"
    write_tone(path, seconds=4, codec="aac", options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.m4a: (cannot be decoded|is cut short)"):
        decode_audio(path)


def test_segments_are_cut_by_time_and_checked():
    samples = np.arange(48_000)
    assert list(cut(samples, 1.5, 2.5)[[0, -1]]) == [24_000, 39_999]
    assert len(cut(samples, 2.0, None)) == 16_000
    for start, end, message in [(2.5, 9, "passes the end"), (2, 1, "does not run forwards")]:
        with pytest.raises(InputError, match=message):
            cut(samples, start, end)


def test_bad_clips_are_listed_and_a_second_run_redoes_only_those(tmp_path, small_whisper):
    (tmp_path / "utterances.csv").write_text("item,audio\ngood,g.wav\nempty,e.wav\nlost,l.wav\n")
    write_tone(tmp_path / "g.wav")
    (tmp_path / "e.wav").touch()
    flags = f"--config.speech.encoder={small_whisper}", "--config.speech.frame_rate=10"
    first = command("data_tools.extract", tmp_path, *flags)
    assert "2 clips failed" in refusal(first)
    assert "'empty'" in first.stderr
    assert "l.wav: No such file" in first.stderr

    write_tone(tmp_path / "e.wav", 300)
    write_tone(tmp_path / "l.wav", seconds=0.5)
    second = command("data_tools.extract", tmp_path)  # The stream keeps its encoder and rate.
    assert second.returncode == 0
    assert "2 clips encoded, 1 up to date" in second.stderr
    assert [len(f) for f in frames_of(tmp_path, "speech", "good", "empty", "lost")] == [10, 10, 5]


def test_changed_recordings_and_times_leave_no_stale_features(tmp_path, small_whisper):
    def extract(rows):
        (tmp_path / "utterances.csv").write_text("item;audio;start;end\n" + rows)
        faults = extract_speech(
            tmp_path, read_utterances(tmp_path), Whisper(str(small_whisper), 10)
        )
        return list(faults), frames_of(tmp_path, "speech", "a", "b")

    write_tone(tmp_path / "x.wav")
    _, (first, _) = extract("a;x.wav;0;0,5\nb;x.wav;0.5;1\n")
    (tmp_path / "utterances.csv").write_text("item,audio,start,end\na,x.wav,,.50\nb,x.wav,0.6,1\n")
    with pytest.raises(InputError, match=r"'b' is now x\.wav#t=0\.6,1\.0, and its features are of"):
        read_features(tmp_path, ["speech"], read_utterances(tmp_path))
    write_tone(tmp_path / "x.wav", 900)
    faults, (changed, beyond) = extract("a;x.wav;0;0,5\nb;x.wav;0.5;7\n")
    assert (faults, len(changed), len(beyond)) == (["b"], 5, 0)
    assert not np.allclose(first, changed)
    assert not len(extract("a;;;\nb;x.wav;0;1\n")[1][0])
    with pytest.raises(InputError, match="row 2: end is '1:30', not seconds"):
        extract("a;x.wav;0;1:30\n")


def test_features_whose_audio_is_gone_are_not_lost_to_new_settings(tmp_path, small_whisper):
    (tmp_path / "utterances.csv").write_text("item,audio\na,x.wav\n")
    write_tone(tmp_path / "x.wav")
    extract_speech(tmp_path, read_utterances(tmp_path), Whisper(str(small_whisper), 10))
    (tmp_path / "x.wav").unlink()
    with pytest.raises(InputError, match="cannot be redone"):
        extract_speech(tmp_path, read_utterances(tmp_path), Whisper(str(small_whisper), 5))
    assert len(frames_of(tmp_path, "speech", "a")[0]) == 10


def test_own_arrays_become_streams_that_audio_never_overwrites(tmp_path):
    (tmp_path / "utterances.csv").write_text("item,audio\n007,x.wav\n7,y.wav\n")
    np.savez(tmp_path / "one.npz", **{"007": np.ones((2, 3)), "other": np.ones(1)})
    np.savez_compressed(tmp_path / "two.npz", **{"7": np.arange(3)})
    flags = "--arrays=speech=one.npz", "--arrays=speech=two.npz", "--arrays=b=two.npz"
    assert command("data_tools.extract", ".", *flags, cwd=tmp_path).returncode == 0
    assert "move it away" in refusal(command("data_tools.extract", tmp_path))
    assert "only names --arrays" in refusal(command("data_tools.extract", ".", "--encoder=large"))
    stored = frames_of(tmp_path, "speech", "007", "7")
    assert [frames.tolist() for frames in stored] == [[[1, 1, 1]] * 2, [[0, 1, 2]]]
    assert store.stream_names(tmp_path) == ["b", "speech"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.ones(2), "b": np.ones(3)}, r"item 'b' in stream 's' has shape \(1, 3\)"),
        ({"a": np.array([1, np.nan])}, "item 'a' in stream 's' has a non-finite"),
        ({"a": np.ones((1, 1, 1))}, "not numbers of shape"),
        ({"a": np.array([{}])}, "item 'a' cannot be read"),
        ({"arr_0": np.ones(2)}, "no array is named after an item"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(InputError, match=rf"f\.npz: .*{message}"):
        store_arrays(tmp_path, ["a", "b"], "s", [tmp_path / "f.npz"], "test")
    assert not store.stream_names(tmp_path)
