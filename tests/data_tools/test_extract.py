import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import jax
import numpy as np
import pytest

from benchmarks.extraction_media import write_recording
from madjax.corpus import store
from madjax.corpus.features import read_features
from madjax.corpus.utterances import read_utterances
from madjax.data_tools import media
from madjax.data_tools.arrays import store_arrays
from madjax.errors import InputError
from madjax.experiments.logistic import get_config
from madjax.files import sole_writer
from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from tests.data_tools.support import CASES, frames_of, run, write_blank, write_tone
from tests.support import command, command_line, refusal


@pytest.fixture
def extract(tmp_path, small_whisper):
    def call(table=None, rate=10):
        if table:
            (tmp_path / "utterances.csv").write_text(table)
        flags = f"--config.speech.encoder={small_whisper}", f"--config.speech.frame_rate={rate}"
        run("data_tools.extract", tmp_path, *flags)

    return call


def for_training(corpus, *streams):
    return read_features(corpus, streams or ["speech"], read_utterances(corpus))


def test_bad_clips_are_listed_and_a_second_run_redoes_only_those(tmp_path, small_whisper, said):
    (tmp_path / "utterances.csv").write_text("item,audio\ngood,g.wav\nempty,e.wav\nlost,l.wav\n")
    write_tone(tmp_path / "g.wav")
    (tmp_path / "e.wav").touch()
    flags = f"--config.speech.encoder={small_whisper}", "--config.speech.frame_rate=10"
    first = command("data_tools.extract", tmp_path, *flags)
    assert "2 clips failed" in refusal(first)
    assert f"'empty': {tmp_path / 'e.wav'}: cannot be decoded" in first.stderr
    assert f"'lost': {tmp_path / 'l.wav'}: No such file" in first.stderr

    write_tone(tmp_path / "e.wav", 300)
    write_tone(tmp_path / "l.wav", seconds=0.5)
    run("data_tools.extract", tmp_path)  # The stream keeps its encoder and rate.
    assert "2 utterances encoded, 1 up to date" in said.text
    assert [len(f) for f in frames_of(tmp_path, "speech", "good", "empty", "lost")] == [10, 10, 5]


def test_runs_with_and_without_layers_each_get_what_they_learned_from(tmp_path, small_whisper):
    pitches = 200 + 50 * np.arange(6)
    clips = [write_tone(tmp_path / f"{hertz}.wav", hertz, 0.5) for hertz in pitches]
    tables = {
        "utterances.csv": "item,audio\n" + "".join(f"{clip.stem},{clip}\n" for clip in clips),
        "annotations.csv": "item,annotator,labels\n"
        + "".join(f"{hertz},a,{'high' if hertz % 100 else 'low'}\n" for hertz in pitches),
    }
    for name in ("plain", "layered", "new"):
        (tmp_path / name).mkdir()
        for file, content in tables.items():
            (tmp_path / name / file).write_text(content)
    plain, layered, new = (tmp_path / name for name in ("plain", "layered", "new"))
    flags = f"--config.speech.encoder={small_whisper}", "--config.speech.frame_rate=10"
    run("data_tools.extract", plain, *flags, "--config.speech.layers=false")
    run("data_tools.extract", layered, *flags)
    for corpus in plain, layered:
        config = get_config()
        config.data = str(corpus)
        train(config, corpus / "run")

    def layers(corpus, *words):
        run("data_tools.extract", corpus, *words)
        return for_training(corpus)["speech"].frames.layer_widths

    assert layers(plain) == layers(new, f"--like={plain / 'run'}") == ()
    assert layers(layered, f"--like={plain / 'run'}") == (16, 16)
    assert predict(plain / "run", layered).probabilities.equals(
        predict(plain / "run", plain).probabilities
    )
    with pytest.raises(InputError, match="2 layers kept"):
        predict(layered / "run", new)
    assert layers(new, f"--like={layered / 'run'}") == (16, 16)
    assert layers(new, "--config.speech.depth=1") == layers(new) == (16,)
    assert layers(new, f"--like={layered / 'run'}") == (16, 16)


def test_three_streams_open_each_recording_once_per_encoder(tmp_path, extract, said, monkeypatch):
    write_blank(tmp_path / "a.mp4", 3)
    write_blank(tmp_path / "mute.mp4", 3, sound=False)
    opened, open_recording = [], media.open_recording
    monkeypatch.setattr(media, "open_recording", lambda p: opened.append(p) or open_recording(p))
    table = "item,audio,video,listener_video,start,end\n" + (
        "good,a.mp4,a.mp4,mute.mp4,1.5,2.5\nalone,a.mp4,a.mp4,,0,0.6\nlate,a.mp4,a.mp4,,2.5,9\n"
        "backwards,a.mp4,a.mp4,,2,1\nunheard,mute.mp4,mute.mp4,a.mp4,0,1\nlong,a.mp4,,,0,1801\n"
    )
    with pytest.raises(InputError, match="6 clips failed"):
        extract(table)
    assert sorted(path.name for path in opened) == ["a.mp4", "a.mp4", "mute.mp4", "mute.mp4"]
    for stream in ("speech", "video"):
        assert f"{stream} of item 'late': {tmp_path}/a.mp4: [2.5, 9] s passes the end" in said.text
        assert f"{stream} of item 'backwards': {tmp_path}/a.mp4: [2, 1] s does not run" in said.text
    assert f"speech of item 'unheard': {tmp_path}/mute.mp4: has no audio track" in said.text
    assert "[0, 1801] s is longer than 1800 s" in said.text
    assert "video: no face in 13 of the 13 new frames" in said.text

    (tmp_path / "utterances.csv").write_text("\n".join(table.splitlines()[:3]))
    features = for_training(tmp_path, "speech", "video", "listener_video")
    assert [f.frames.length.tolist() for f in features.values()] == [[10, 6], [5, 3], [5, 0]]
    opened.clear()
    extract(rate=5)
    assert [path.name for path in opened] == ["a.mp4"]
    assert "video: 0 utterances encoded, 2 up to date" in said.text


def test_a_sound_track_is_chosen_and_never_guessed_and_silence_is_named(tmp_path, extract, said):
    shutil.copytree(CASES / "two_tracks", tmp_path, dirs_exist_ok=True)
    with pytest.raises(InputError, match="1 clips failed"):
        extract()
    assert re.search(r"'guest': .*call\.mkv: has 2 audio tracks; .* audio_track", said.text)
    rows = ("guest,call.mkv,2", "host,call.mkv,1", "wanted,track2.flac,", "third,call.mkv,3")
    with pytest.raises(InputError, match="1 clips failed"):
        extract("item,audio,audio_track,start,end\n" + "".join(f"{r},1.2,2\n" for r in rows))
    np.testing.assert_array_equal(*frames_of(tmp_path, "speech", "guest", "wanted"))
    assert "has no audio track 3, only 2" in said.text
    assert "silent, so check their times, audio_channel and audio_track: 'host'." in said.text


def test_a_stream_keeps_its_precision_until_jax_or_a_flag_asks_for_another(tmp_path, extract, said):
    write_tone(tmp_path / "x.wav")
    with jax.default_matmul_precision("bfloat16"):
        extract("item,audio\na,x.wav\n")
    extract()
    assert "0 utterances encoded, 1 up to date" in said.text
    rounded = for_training(tmp_path)["speech"]
    with jax.default_matmul_precision("highest"):
        extract()
    exact = for_training(tmp_path)["speech"]
    assert (rounded.encoder.precision, exact.encoder.precision) == ("bfloat16", "float32")
    assert not rounded.encoder.matches(exact.encoder)
    assert 1e-4 < np.abs(rounded.frames.item(0) - exact.frames.item(0)).max() < 0.1
    run("data_tools.extract", tmp_path, "--config.speech.precision=bfloat16")
    assert for_training(tmp_path)["speech"].checksums == rounded.checksums


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="lists open files as Linux does")
def test_no_folder_is_renamed_while_a_file_in_it_is_open(tmp_path, extract, monkeypatch):
    """Windows refuses that."""
    renamed, rename = [], Path.rename

    def checked(folder, target):
        assert folder not in [file.resolve().parent for file in Path("/proc/self/fd").iterdir()]
        renamed.append(folder.name)
        return rename(folder, target)

    monkeypatch.setattr(Path, "rename", checked)
    write_tone(tmp_path / "x.wav")
    for end in (1, 0.9):
        extract(f"item,audio,end\na,x.wav,{end}\n")
    assert renamed == [".speech.new", "speech", ".speech.new"]


def test_an_utterance_at_the_very_end_of_a_video_fails_alone(tmp_path):
    end = media.track_end(write_blank(tmp_path / "a.mp4", 1), "video")
    rows = f"edge,a.mp4,{end - 0.0005},{end + 0.1}\ngood,a.mp4,0,1\n"
    (tmp_path / "utterances.csv").write_text("item,video,start,end\n" + rows)
    with pytest.raises(InputError, match="1 clips failed"):
        run("data_tools.extract", tmp_path)
    assert [len(frames) for frames in frames_of(tmp_path, "video", "edge", "good")] == [0, 5]


def test_changed_recordings_and_times_leave_no_stale_features(tmp_path, extract):
    write_tone(tmp_path / "x.wav")
    extract("item;audio;start;end\na;x.wav;0;0,5\nb;x.wav;0.5;1\n")
    (first,) = frames_of(tmp_path, "speech", "a")
    (tmp_path / "x.wav").touch()
    for_training(tmp_path)
    write_tone(tmp_path / "x.wav", 900)
    with pytest.raises(InputError, match=r"x\.wav: has changed since the features of item"):
        for_training(tmp_path)
    (tmp_path / "utterances.csv").write_text("item,audio,start,end\na,x.wav,,.50\nb,x.wav,0.6,1\n")
    with pytest.raises(InputError, match=r"'b' is now x\.wav#t=0\.6,1\.0, and its features are of"):
        for_training(tmp_path)
    with pytest.raises(InputError, match="1 clips failed"):
        extract("item,audio,start,end\na,x.wav,0,0.5\nb,x.wav,0.5,7\n")
    changed, beyond = frames_of(tmp_path, "speech", "a", "b")
    assert (len(changed), len(beyond)) == (5, 0)
    assert not np.allclose(first, changed)
    extract("item,audio\na,\nb,x.wav\n")
    assert not len(frames_of(tmp_path, "speech", "a")[0])
    assert (tmp_path / "features/speech/values.f32").stat().st_size == (10 + 2) * 8 * 4
    with pytest.raises(InputError, match="row 2: end is 'soon', which is no number"):
        extract("item,audio,end\na,x.wav,soon\n")


def test_features_whose_audio_is_gone_still_train_and_are_not_lost(tmp_path, extract):
    write_tone(tmp_path / "x.wav")
    extract("item,audio\na,x.wav\n")
    (tmp_path / "x.wav").unlink()
    with pytest.raises(InputError, match="cannot be redone"):
        extract(rate=5)
    with pytest.raises(InputError, match="1 clips failed"):
        extract()
    assert for_training(tmp_path)["speech"].frames.length.tolist() == [10]


@pytest.fixture
def finished(tmp_path, extract):
    """A corpus of many clips, and a check that its store is that of an undisturbed run."""
    write_recording(tmp_path / "x.wav", sound=np.random.default_rng(0).normal(0, 0.1, (1, 10**6)))
    rows = (f"u{n},x.wav,{n / 10},{n / 10 + 0.5}\n" for n in range(600))
    extract("item,audio,start,end\n" + "".join(rows))
    expected = for_training(tmp_path)["speech"].checksums
    return lambda: for_training(tmp_path)["speech"].checksums == expected


def test_a_killed_extraction_is_not_trained_on_and_resumes(tmp_path, finished, said):
    index, rng = tmp_path / "features/speech/index.jsonl", random.Random(0)
    index.write_bytes(b"")
    for lines in (1, 150):
        line = command_line("data_tools.extract", tmp_path)
        with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
            while index.read_bytes().count(b"\n") < lines and process.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.02))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        with pytest.raises(InputError, match="has not finished"):
            finished()
    stored = index.read_bytes().count(b"\n")
    run("data_tools.extract", tmp_path)
    assert f"{600 - stored} utterances encoded, {stored} up to date" in said.text
    assert finished()


def test_a_full_disk_is_named_and_what_was_stored_is_kept(tmp_path, finished, extract, said):
    resource = pytest.importorskip("resource")
    shutil.rmtree(tmp_path / "features")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_001, limits[1]))
    try:
        with pytest.raises(OSError, match=r"File too large: .*features/speech"):
            extract()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with pytest.raises(InputError, match="has not finished"):
        finished()
    extract()
    assert "408 utterances encoded, 192 up to date" in said.text
    assert finished()


@pytest.mark.parametrize(
    ("name", "damage", "redone"),
    [
        ("speech/values.f32", lambda data: data[:999] + b"?!" + data[1001:], 1),
        ("speech/values.f32", lambda data: data[:-225], 2),
        ("speech/index.jsonl", lambda data: data[:-9], 1),
        ("speech/index.jsonl", lambda data: data.replace(b'"u7"', b'"x7"'), 1),
    ],
)
def test_damage_is_refused_and_then_mended(tmp_path, finished, extract, said, name, damage, redone):
    path = tmp_path / "features" / name
    path.write_bytes(damage(path.read_bytes()))
    (tmp_path / "features/recordings.json").write_text("{")
    with pytest.raises(InputError, match=r"damaged.*; run extract again"):
        finished()
    extract()
    assert f"speech: {redone} utterances encoded" in said.text
    assert finished()


def test_a_second_extraction_in_one_folder_is_refused(tmp_path, finished, extract):
    with sole_writer(tmp_path / "features"), pytest.raises(InputError, match="another madjax"):
        extract(rate=5)
    assert finished()


def test_a_kill_between_the_renames_of_a_replacement_loses_nothing(tmp_path, finished, said):
    (tmp_path / "features/speech").rename(tmp_path / "features/.speech.old")
    (tmp_path / "features/.speech.new").mkdir()
    with pytest.raises(InputError, match="has not finished"):
        store.stream_names(tmp_path)
    run("data_tools.extract", tmp_path)
    assert "0 utterances encoded, 600 up to date" in said.text
    assert finished()


def test_own_arrays_become_streams_that_audio_never_overwrites(tmp_path):
    (tmp_path / "utterances.csv").write_text("item,audio\n007,x.wav\n7,y.wav\n")
    np.savez(tmp_path / "one.npz", **{"007": np.ones((2, 3)), "other": np.ones(1)})
    np.savez_compressed(tmp_path / "two.npz", **{"7": np.arange(3)})
    files = [("speech", "one"), ("speech", "two"), ("b", "two")]
    run("data_tools.extract", tmp_path, *(f"--arrays={n}={tmp_path / f}.npz" for n, f in files))
    with pytest.raises(InputError, match="move it away"):
        run("data_tools.extract", tmp_path)
    with pytest.raises(InputError, match="only names --arrays"):
        run("data_tools.extract", tmp_path, "--encoder=large")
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
