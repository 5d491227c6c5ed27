import numpy as np
import pytest

from madjax.data_tools.encoders.whisper import Whisper
from madjax.errors import InputError


def sound(seconds):
    time = np.arange(round(16_000 * seconds)) / 16_000
    noise = np.random.default_rng(0).normal(0, 0.02, len(time))
    return (0.3 * np.sin(2 * np.pi * 200 * time * (1 + time / 9)) + noise).astype("f4")


@pytest.mark.parametrize("seconds", [0.731, 3.0, 30.0])
def test_features_match_transformers(seconds):
    transformers = pytest.importorskip("transformers")
    torch = pytest.importorskip("torch")
    name = "openai/whisper-tiny"
    mel = transformers.WhisperFeatureExtractor.from_pretrained(name)(
        sound(seconds), sampling_rate=16_000, padding="longest", return_tensors="pt"
    ).input_features
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    # It insists on as many frames as it has positions, so give it only the clip's positions.
    frames = (mel.shape[-1] + 1) // 2
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:frames]
    )
    vars(encoder.config)["max_source_positions"] = mel.shape[-1] / 2
    with torch.no_grad():
        expected = encoder(mel).last_hidden_state[0].numpy()
    np.testing.assert_allclose(Whisper(name, 50)(sound(seconds)), expected, atol=5e-3)


def test_the_frame_rate_averages_native_frames(small_whisper):
    native = Whisper(str(small_whisper), 50)(sound(0.5))
    expected = [native[:10].mean(0), native[10:20].mean(0), native[20:].mean(0)]
    np.testing.assert_allclose(Whisper(str(small_whisper), 5)(sound(0.5)), expected, atol=1e-5)


def test_a_short_clip_is_padded_and_a_long_one_is_not_cut(small_whisper):
    encode = Whisper(str(small_whisper), 50)
    np.testing.assert_array_equal(encode(sound(0.01)), encode(np.pad(sound(0.01), (0, 1440))))
    features = encode(sound(45))
    assert len(features) == 45 * 50
    np.testing.assert_array_equal(features[1125:], encode(sound(45)[360_000:]))


def test_a_folder_without_weights_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        Whisper(str(tmp_path), 5)
