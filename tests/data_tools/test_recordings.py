import os

import av
import numpy as np
import pytest

from benchmarks.extraction_media import write_recording
from madjax.corpus.elan.reading import read_document
from madjax.corpus.utterances import read_utterances
from madjax.errors import InputError
from tests.data_tools.support import babble, grey, rows_of, run, write_blank

A, B = [(1, 3), (8, 9)], [(4, 6), (8.4, 9.4)]
STEREO = "conversation,speaker,audio,channel\nc,A,s.wav,left\nc,B,s.wav,right\n"


def voice(spans, pitch, seconds=10):
    samples = np.random.default_rng(pitch).normal(0, 1e-4, 16_000 * seconds)
    for start, end in spans:
        samples[round(16_000 * start) : round(16_000 * end)] += babble(end - start, pitch)
    return samples


def convert(folder, table, *flags):
    (folder / "conversations.csv").write_text(table)
    run("data_tools.convert", "recordings", folder, folder / "corpus", *flags)
    return read_utterances(folder / "corpus")


def spans_of(table, speaker):
    return table[table["speaker"] == speaker][["start", "end"]].to_numpy(float)


@pytest.mark.parametrize(("leak", "gain"), [(0, 1), (0.15, 1), (0.1, 0.3)])
def test_a_stereo_track_is_cut_into_each_voice_despite_crosstalk(tmp_path, leak, gain):
    a, b = voice(A, 120), voice(B, 190)
    write_recording(tmp_path / "s.wav", sound=np.stack([a + leak * b, gain * (b + leak * a)]))
    table = convert(tmp_path, STEREO)
    np.testing.assert_allclose(spans_of(table, "A"), A, atol=0.3)
    np.testing.assert_allclose(spans_of(table, "B"), B, atol=0.3)
    assert list(table["audio_channel"]) == ["1", "2", "1", "2"]
    # The files that are written for annotators lead back to the same utterances.
    run("data_tools.convert", "elan", tmp_path / "corpus/elan", tmp_path / "again")
    assert read_utterances(tmp_path / "again").drop(columns="eaf").equals(table)


@pytest.mark.parametrize(("gain", "ends"), [(0.25, 3), (0.4, 6)])
def test_a_quiet_microphone_keeps_its_wearers_speech(tmp_path, gain, ends):
    a, b = voice([(1, ends)], 120), voice([(7, 9)], 190)
    write_recording(tmp_path / "s.wav", sound=np.stack([a + b / 2, gain * (b + a / 2)]))
    table = convert(tmp_path, STEREO)
    np.testing.assert_allclose(spans_of(table, "A"), [(1, ends)], atol=0.3)
    np.testing.assert_allclose(spans_of(table, "B"), [(7, 9)], atol=0.3)


def test_recordings_that_are_out_of_step_are_refused_with_the_offset(tmp_path):
    a, b = voice([(1, 4), (9, 11)], 120, 16), voice([(4.4, 8.2), (12, 14.4)], 190, 16)
    write_recording(tmp_path / "a.wav", sound=(a + b / 5)[None])
    write_recording(tmp_path / "b.wav", sound=np.pad(b + a / 5, (25_600, 0))[None])
    table = "conversation,speaker,audio,audio_offset\nc,A,a.wav,\nc,B,b.wav,"
    with pytest.raises(InputError, match=r"add 1\.60 to the audio_offset and video_offset of 'B'"):
        convert(tmp_path, table)
    assert list(convert(tmp_path, table + "1.60")["speaker"]) == ["A", "B", "A", "B"]


def test_someone_who_only_listens_gets_no_utterances_from_crosstalk(tmp_path, said):
    write_recording(tmp_path / "s.wav", sound=np.outer([1, 0.2], voice(A, 120)))
    assert list(convert(tmp_path, STEREO)["speaker"]) == ["A", "A"]
    assert "no speech of 'B'" in said.text


def test_the_other_participant_listens_on_one_clock_and_a_gap_is_masked(tmp_path, said):
    def pictures(seconds):
        return ((n, grey(99)) for n in range(seconds + 1))

    write_recording(tmp_path / "a.mp4", pictures(10), voice(A, 120)[None])
    # B's camera started two seconds early, and stopped at second 7.
    write_recording(tmp_path / "b.mp4", pictures(9), voice([(6, 8)], 190, 9)[None])
    table = "Conversation;Speaker;Video;video_offset;age\n../c;話者;a.mp4;;30\n../c;B;b.mp4;2;41\n"
    np.testing.assert_allclose(spans_of(convert(tmp_path, table), "B"), [(4, 6)], atol=0.3)
    columns = "speaker", "audio", "audio_offset", "listener_video", "listener_video_offset", "age"
    assert rows_of(tmp_path / "corpus/utterances.csv", *columns) == [
        ("話者", "../a.mp4", "", "../b.mp4", "2.0", "30"),
        ("B", "../b.mp4", "2.0", "../a.mp4", "", "41"),
        ("話者", "../a.mp4", "", "", "", "30"),
    ]
    assert "b.mp4: its video does not cover" in said.text
    _, tiers, links, _ = read_document(tmp_path / "corpus/elan/..%2Fc.eaf")
    assert {tier.name: len(tier.marks) for tier in tiers} == {"utterance_B": 1, "utterance_話者": 2}
    assert [(link.name, link.offset) for link in links] == [("a.mp4", 0), ("b.mp4", 2)]


def test_a_pause_ends_an_utterance_and_a_monologue_is_cut(tmp_path):
    write_recording(tmp_path / "s.wav", sound=voice([(1, 20), (20.8, 36), (39, 40)], 120, 41)[None])
    table = convert(tmp_path, "conversation,speaker,audio\nc,A,s.wav\n", "--pause=2")
    (start, cut), (resumed, end), last = spans_of(table, "A")
    np.testing.assert_allclose([start, end, *last], [1, 36, 39, 40], atol=0.3)
    assert 20 < cut == resumed < 20.9


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("c,A,s.wav,,\nc,B,s.wav,,", "share a sound track; say who is left"),
        ("c,A,s.wav,,1\nc,B,s.wav,,2", "tracks sound alike"),
        ("c,A,s.wav,,3", "has no channel 3, only 2"),
        ("c,A,s.wav,,up", "row 2: channel is 'up'"),
        ("c,A,s.wav,,1\nc,A,s.wav,,2", "row 3: 'A' is listed twice"),
        ("c,A,lost.wav,,", r"row 2: .*lost\.wav: no such file"),
        ("c,A,,s.wav,", r"row 2: .*s\.wav: has no video track"),
        ("c,A,,v.mp4,", "'c' has no recording with sound"),
        ("c,A,-,v.mp4,", "'c' has no recording with sound"),
        ("c,A,s.wav,v.mp4,1\nc,B,s.wav,v.mp4,2", "share a video; say who is on the left"),
    ],
)
def test_tables_that_cannot_be_cut_are_refused(tmp_path, rows, message):
    write_recording(tmp_path / "s.wav", sound=np.outer([1, 1], voice(A[:1], 120, 4)))
    write_blank(tmp_path / "v.mp4", 1, sound=False)
    with pytest.raises(InputError, match=message):
        convert(tmp_path, "conversation,speaker,audio,video,channel\n" + rows)
    assert not (tmp_path / "corpus").exists()


def test_each_voice_may_have_a_track_of_one_file(tmp_path):
    with av.open(tmp_path / "s.mkv", "w") as container:
        tracks = [container.add_stream("pcm_f32le", 16_000, layout="mono") for _ in "AB"]
        for track, samples in zip(tracks, (voice(A, 120), voice(B, 190)), strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), "flt", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            container.mux(track.encode(frame))
    header, environment = "conversation,speaker,audio,audio_track\n", dict(os.environ)
    with pytest.raises(InputError, match="has 2 audio tracks"):
        convert(tmp_path, header + "c,A,s.mkv,\n")
    table = convert(tmp_path, header + "c,A,s.mkv,1\nc,B,s.mkv,2\n", "--textgrid")
    np.testing.assert_allclose(spans_of(table, "B"), B, atol=0.3)
    assert list(table["audio_track"]) == ["1", "2", "1", "2"]
    assert os.environ == environment
    run("data_tools.convert", "elan", tmp_path / "corpus/elan", tmp_path / "again")
    assert read_utterances(tmp_path / "again").drop(columns="eaf").equals(table)
    listed = f"--recordings={tmp_path / 'conversations.csv'}"
    run("data_tools.convert", "praat", tmp_path / "corpus/textgrid", tmp_path / "praat", listed)
    assert read_utterances(tmp_path / "praat").drop(columns="textgrid").equals(table)


def test_speech_is_found_in_channels_that_are_wired_against_each_other(tmp_path):
    write_recording(tmp_path / "s.wav", sound=np.outer([1, -1], voice(A[:1], 120, 4)))
    table = convert(tmp_path, "conversation,speaker,audio\nc,A,s.wav\n")
    np.testing.assert_allclose(spans_of(table, "A"), A[:1], atol=0.3)
