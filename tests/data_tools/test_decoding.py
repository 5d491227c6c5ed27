import tracemalloc
import wave
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from benchmarks.extraction_media import repeat_recording, write_recording
from madjax.corpus.utterances import Segment
from madjax.data_tools import faces
from madjax.data_tools.audio import cut_sound, sound_blocks
from madjax.data_tools.pictures import cut_pictures
from madjax.data_tools.video import Video
from madjax.errors import InputError
from tests.data_tools.support import CASES, grey, portrait, tone, write_blank, write_tone

WHOLE = Segment("", None, None)


def pictures_at(path, times):
    video = Video(path)
    return [video.picture(frame) for frame in video.frames_at(np.array(times))]


def crops_of(path, segments, rate=5, crop_faces=True):
    """Each segment's crops or fault."""
    found = {segment: [] for segment in segments}
    for piece in cut_pictures(path, segments, rate, 64, crop_faces):
        found[piece.segment] = piece.fault or found[piece.segment] + piece.crops
    return list(found.values())


def test_stereo_aac_becomes_16_khz_mono_with_no_ffmpeg_on_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    ((_, samples),) = cut_sound(write_tone(tmp_path / "a.m4a"), [WHOLE])
    assert samples.shape == pytest.approx((16_000,), abs=400)
    assert np.abs(np.fft.rfft(samples[:16_000])).argmax() == 440
    assert samples.std() == pytest.approx(0.5 / 2**0.5, rel=0.05)


def test_a_channel_is_one_side_of_a_stereo_track(tmp_path):
    path = write_recording(tmp_path / "a.wav", sound=np.stack([tone(300), tone(700)]))
    sounds = {s.channel: x for s, x in cut_sound(path, [Segment("", 0, 1, n) for n in (1, 2, 3)])}
    assert [np.abs(np.fft.rfft(sounds[channel])).argmax() for channel in (1, 2)] == [300, 700]
    assert "has no channel 3, only 2" in str(sounds[3])


@pytest.mark.parametrize(
    ("gains", "mixed"),
    [
        ([1, 1], 1),
        ([1, 0], 0.5),
        ([1, -1], 1),
        ([-0.8, 1], 0.9),
        ([1, -1, 1, -1, 0, 0, 0, 0], 0.5),
        ([0] * 11 + [1], 1 / 12),
    ],
)
def test_any_number_of_channels_is_mixed_down_without_cancelling(tmp_path, gains, mixed):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((len(gains), 2, 16_000, 0, "NONE", ""))
        file.writeframes((np.outer(tone(), gains) * 2**15).astype("<i2").tobytes())
    ((_, samples),) = cut_sound(tmp_path / "a.wav", [WHOLE])
    np.testing.assert_allclose(samples, mixed * tone(), atol=1e-4)


@pytest.mark.parametrize("index_first", [False, True])
@pytest.mark.parametrize("name", ["a.m4a", "a.mp4"])
def test_a_truncated_recording_is_an_error(tmp_path, name, index_first):
    path, noise = tmp_path / name, np.random.default_rng(0).integers(0, 255, (100, 32, 32, 3), "u1")
    pictures = zip(np.arange(100) / 25, noise, strict=True) if name == "a.mp4" else ()
    whole = write_recording(tmp_path / f"whole {name}", pictures, tone(seconds=4)[None])
    options = {"movflags": "faststart"} if index_first else {}
    with av.open(whole) as source, av.open(path, "w", options=options) as copy:
        tracks = [copy.add_stream_from_template(track) for track in source.streams]
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = tracks[packet.stream_index]
            copy.mux(packet)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"{name}: (cannot be decoded|is cut short)"):
        crops_of(path, [WHOLE]) if name == "a.mp4" else list(sound_blocks(path))


def test_damage_fails_only_the_utterances_that_it_touches(tmp_path):
    rng = np.random.default_rng(0)
    pictures = ((n / 10, rng.integers(0, 255, (32, 32, 3), "u1")) for n in range(80))
    path = write_recording(
        tmp_path / "a.mp4", pictures, rng.normal(0, 0.1, (1, 128_000)), g="10", sc_threshold="0"
    )
    segments = [Segment("", 0, 1), Segment("", 2, 4), Segment("", 6, 7)]
    clean, data = crops_of(path, segments, crop_faces=False), bytearray(path.read_bytes())
    with av.open(path) as container:
        for packet in container.demux():
            if packet.size and 3.1 < packet.pts * packet.time_base < 3.4:
                data[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(data)
    before, damaged, after = (sound for _, sound in cut_sound(path, segments))
    assert (len(before), len(after)) == (16_000, 16_000)
    assert "a.mp4: is damaged at 3.1" in str(damaged)
    _, damaged, after = crops_of(path, segments, crop_faces=False)
    assert "a.mp4: is damaged between 3.00 and 4.00 s" in str(damaged)
    np.testing.assert_array_equal([c.pixels for c in after], [c.pixels for c in clean[2]])


@pytest.mark.parametrize("milliseconds", [19, 21])
def test_sound_keeps_to_its_timestamps_when_its_clock_drifts(tmp_path, milliseconds):
    with av.open(tmp_path / "a.mkv", "w") as container:
        track = container.add_stream("pcm_s16le", 16_000, layout="mono")
        for number in range(600):
            packet = av.Packet(np.full(320, 9999 * (number >= 500), "<i2").tobytes())
            packet.stream, packet.time_base = track, Fraction(1, 1000)
            packet.pts = packet.dts = number * milliseconds
            container.mux(packet)
    onset = np.hstack(list(sound_blocks(tmp_path / "a.mkv")))[0].argmax() / 16_000
    assert onset == pytest.approx(milliseconds / 2, abs=0.07)


def test_frames_are_taken_by_timestamp(tmp_path):
    times = [*np.arange(10) / 10, *(1 + np.arange(30) / 30)]
    path = write_recording(tmp_path / "a.mp4", ((t, grey(6 * n)) for n, t in enumerate(times)))
    assert [round(picture.mean() / 6) for picture in pictures_at(path, [0.5, 1.5])] == [5, 25]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("settings", ["bframes=0", "bframes=3:b-adapt=0", "open-gop=1:b-adapt=0"])
def test_skipping_frames_changes_none_of_those_taken(tmp_path, name, settings):
    rng = np.random.default_rng(0)
    texture = cv2.resize(rng.integers(0, 255, (8, 80, 3), "u1"), (640, 48))
    moving = ((n / 25, np.ascontiguousarray(texture[:, n : n + 64])) for n in range(500))
    path = write_recording(tmp_path / name, moving, g="30", x264opts=settings)
    with av.open(path) as container:
        every = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    for wanted in (np.arange(2, 500, 5), [28, 29, 30, 238, 239, 498], np.sort(rng.choice(499, 9))):
        taken = pictures_at(path, (np.array(wanted) + 0.5) / 25)
        np.testing.assert_array_equal(taken, [every[number] for number in wanted])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_pictures_are_turned_and_mirrored_as_the_file_says(tmp_path, turns, mirrored):
    picture = np.vstack([np.hstack([grey(0), grey(80)]), np.hstack([grey(160), grey(240)])])
    path = write_recording(
        tmp_path / "a.mp4", [(0, picture), (0.04, picture)], rotation=90 * turns, mirrored=mirrored
    )
    # The tag counts anticlockwise, and mirrors afterwards.
    expected = np.rot90(picture, turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_allclose(pictures_at(path, [0])[0], expected, atol=8)


def test_a_mirrored_film_stays_upright():
    (mirrored,), (plain,) = (pictures_at(CASES / f"{n}mirrored.mp4", [0]) for n in ("", "un"))
    np.testing.assert_array_equal(mirrored, plain[:, ::-1])


def test_one_of_two_picture_tracks_is_chosen_and_never_guessed(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        tracks = {n: container.add_stream("ffv1", 1, width=64, height=32) for n in (50, 200)}
        for level, track in tracks.items():
            for frame in (av.VideoFrame.from_ndarray(grey(level), "rgb24"), None):
                container.mux(track.encode(frame))
    ((crop,),) = crops_of(tmp_path / "a.mkv", [Segment("", 0, 0.2, track=2)], crop_faces=False)
    assert crop.pixels.mean() == pytest.approx(200, abs=3)
    with pytest.raises(InputError, match=r"has 2 video tracks; .* video_track"):
        crops_of(tmp_path / "a.mkv", [WHOLE])


def test_sound_and_picture_keep_time_without_keyframes(tmp_path):
    pictures = ((n / 10, grey(255 * (n == 20))) for n in range(30))
    beep = np.pad(tone(seconds=0.1), (32_000, 14_400))
    path = write_recording(tmp_path / "a.mp4", pictures, beep[None], g="999", sc_threshold="0")
    segments = [Segment("", 1.5, 2.5), Segment("", 2.5, 9)]
    (crops, late), ((_, samples), (_, silent)) = (
        crops_of(path, segments, 10),
        cut_sound(path, segments),
    )
    assert [crop.pixels.mean() > 128 for crop in crops] == [n == 5 for n in range(10)]
    assert np.argmax(np.abs(samples) > 0.2) / 16_000 == pytest.approx(0.5, abs=0.005)
    assert "[2.5, 9] s passes the end of the video" in str(late)
    assert "[2.5, 9] s passes the end of the audio" in str(silent)


def test_memory_does_not_grow_with_the_recording_and_a_whole_one_is_refused(tmp_path):
    loop = write_recording(
        tmp_path / "loop.mp4", [(n, grey(9)) for n in range(8)], tone(1, 8)[None]
    )
    repeat_recording(loop, tmp_path / "a.mp4", 8, 230)
    segments = [Segment("", start, start + 1) for start in range(0, 400, 50)]
    tracemalloc.start()
    lengths = [len(samples) for _, samples in cut_sound(tmp_path / "a.mp4", segments)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lengths == [16_000] * 8
    assert peak < 3e6  # The samples alone are 22 MB.
    assert "longer than 1800 s; cut it" in str(crops_of(tmp_path / "a.mp4", [WHOLE])[0])


def test_a_face_is_followed_across_missed_detections_and_then_given_up(tmp_path):
    scene = np.pad(portrait(), ((0, 0), (200, 24), (0, 0)), constant_values=90)
    hidden = scene.copy()
    hidden[90:170, 280:370] = 90
    shown = [scene if 1 <= n < 3 else hidden for n in range(9)]
    (crops,) = crops_of(
        write_recording(tmp_path / "a.mp4", enumerate(shown)), [Segment("", 0, 8)], 1
    )
    assert [crop.is_face for crop in crops] == [True] * 6 + [False] * 2
    np.testing.assert_allclose(faces.find_face(scene, 0.2, 1), (325, 115, 95), atol=15)
    difference = crops[-1].pixels - cv2.resize(hidden, (64, 64), interpolation=cv2.INTER_AREA) * 1.0
    assert np.abs(difference).mean() < 4


def test_a_small_face_is_found(tmp_path):
    scene = np.pad(cv2.resize(portrait(), (144, 144)), ((24, 192), (300, 36), (0, 0)), "edge")
    path = write_recording(tmp_path / "a.mp4", [(0, scene), (1, scene)])
    assert [crop.is_face for crop in crops_of(path, [Segment("", 0, 0.4)])[0]] == [True] * 2


def test_a_side_is_half_of_the_picture(tmp_path):
    picture = np.hstack([grey(0), grey(200)])
    path = write_recording(tmp_path / "a.mp4", [(0, picture), (1, picture)])
    sides = crops_of(path, [Segment("", 0, 0.2, side) for side in (1, 2)], crop_faces=False)
    assert [crop.pixels.mean() for (crop,) in sides] == pytest.approx([0, 200], abs=3)


def test_a_track_that_is_not_there_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.mp4: has no audio track"):
        list(sound_blocks(write_blank(tmp_path / "a.mp4", 1, sound=False)))
    with pytest.raises(InputError, match=r"a\.wav: has no video track"):
        crops_of(write_tone(tmp_path / "a.wav"), [WHOLE])


def test_real_faces_are_found_upright_and_a_dog_is_none(real_data):
    def crops(name):
        return crops_of(real_data / "clips" / name, [WHOLE])[0]

    for path in (real_data / "clips").glob("grid_*.mpg"):
        assert [crop.is_face for crop in crops(path.name)] == [True] * 15
    turned, original = (crops(n)[2].pixels for n in ("derived_rotated_vfr.mp4", "grid_lbbc2a.mpg"))
    assert np.corrcoef(turned.ravel(), original.ravel())[0, 1] > 0.9
    assert not any(crop.is_face for crop in crops("phone_vfr_no_face.mp4"))
    # The cascade misses this small face. Nothing else on that busy screen may pass for it.
    assert not any(
        c.is_face
        for c in crops_of(real_data / "clips/hello_small_face.avi", [Segment("", 0, 3)])[0]
    )
