import json
import re
import shutil
from functools import cache
from pathlib import Path

import huggingface_hub
import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

from madjax.corpus.features import read_features
from madjax.corpus.utterances import read_utterances
from madjax.data_tools.encoders import pretrained
from madjax.data_tools.encoders.bert import Bert
from madjax.data_tools.encoders.images import ImageEncoder
from madjax.data_tools.encoders.whisper import Whisper
from madjax.data_tools.streams import get_extraction_config
from madjax.errors import InputError
from tests.data_tools.support import frames_of, portrait, run

DEFAULTS = get_extraction_config()
DINOV2 = "facebook/dinov2-small"


def sound(seconds):
    time = np.arange(round(16_000 * seconds)) / 16_000
    noise = np.random.default_rng(0).normal(0, 0.02, len(time))
    return (0.3 * np.sin(2 * np.pi * 200 * time * (1 + time / 9)) + noise).astype("f4")


@pytest.fixture(scope="module", autouse=True)
def weights_read_once():
    load = cache(pretrained.load_pretrained)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            pretrained,
            "load_pretrained",
            lambda name, kinds, part="", files=(): load(name, tuple(kinds), part, tuple(files)),
        )
        yield


@pytest.fixture
def transformers():
    torch = pytest.importorskip("torch")
    with torch.no_grad():
        yield pytest.importorskip("transformers")


@pytest.mark.parametrize("seconds", [0.731, 30.0])
def test_whisper_matches_transformers(transformers, seconds):
    import torch

    name = DEFAULTS.speech.encoder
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
    expected = encoder(mel).last_hidden_state
    np.testing.assert_allclose(Whisper(name, 50)([sound(seconds)]), expected, atol=5e-3)


def test_sentences_match_transformers_and_a_long_one_is_not_cut(transformers):
    name, texts = DEFAULTS.text.encoder, ["Oh, really?", "それは本当に嬉しいですね。", "=1+1 <b>"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    expected = [model(**tokenizer(t, return_tensors="pt")).last_hidden_state.mean(1) for t in texts]
    *short, long = Bert(name)([*texts, "yes " * 126 + texts[0]])
    np.testing.assert_allclose(short, np.array(expected), atol=1e-4)
    np.testing.assert_allclose(long[1:], expected[0], atol=1e-4)


def test_only_an_edited_text_is_encoded_again(tmp_path, said):
    (tmp_path / "utterances.csv").write_text("item,text\na,Hello\nb,Bye\nc,Hello\n")
    run("data_tools.extract", tmp_path)
    (tmp_path / "utterances.csv").write_text("item,text\na,Hello\nb,Hello\nc,\n")
    with pytest.raises(InputError, match="item 'b' has another text"):
        read_features(tmp_path, ["text"], read_utterances(tmp_path))
    run("data_tools.extract", tmp_path)
    assert "text: 1 utterances encoded, 1 up to date" in said.text
    a, b, c = frames_of(tmp_path, "text", "a", "b", "c")
    np.testing.assert_allclose(a, b, atol=1e-5)
    assert (a.shape, len(c)) == ((1, 384), 0)


def test_dinov2_matches_transformers(transformers):
    import torch

    picture = portrait()[None, :224, :224]
    folder = pretrained._locate(DINOV2, ["preprocessor_config.json"])
    scaling = json.loads((folder / "preprocessor_config.json").read_text())
    pixels = (picture / 255 - scaling["image_mean"]) / scaling["image_std"]
    model = transformers.AutoModel.from_pretrained(DINOV2)
    expected = model(torch.tensor(pixels).float().permute(0, 3, 1, 2)).pooler_output
    np.testing.assert_allclose(ImageEncoder(DINOV2, 5, True)([picture])[0], expected, atol=1e-3)


def test_mobilenet_matches_timm():
    """timm needs torchvision, so its output is stored, beside the call that made it."""
    expected = json.loads(Path(__file__).with_name("timm_mobilenet.json").read_text())["features"]
    (features,) = ImageEncoder(**DEFAULTS.video)([portrait()[None, :224, :224]])
    np.testing.assert_allclose(features, [expected], atol=1e-3)


@pytest.mark.parametrize(
    ("load", "inputs"),
    [
        (lambda: Whisper(**DEFAULTS.speech), [np.zeros(64 * 320 + 400, "f4"), 100]),
        (lambda: Bert(**DEFAULTS.text), [np.zeros((4, 8, 384), "f4"), np.ones((4, 8), bool)]),
        (lambda: ImageEncoder(**DEFAULTS.video), [np.zeros((16, 224, 224, 3), "u1")]),
        (lambda: ImageEncoder(DINOV2, 5, True), [np.zeros((16, 224, 224, 3), "u1")]),
    ],
    ids=["whisper", "bert", "mobilenet", "dinov2"],
)
def test_encoders_lower_for_accelerators_in_bfloat16(monkeypatch, load, inputs):
    monkeypatch.setattr(pretrained, "on_accelerator", lambda: True)
    encoder = load()
    export = jax.export.export(jax.jit(encoder.forward), platforms=["tpu", "cuda"])
    exported = export(encoder.params, *inputs)
    assert "xbf16>" in exported.mlir_module()
    assert [(a.shape[-1], a.dtype) for a in exported.out_avals] == [(encoder.width, np.float32)]


def test_float32_is_not_rounded_on_an_accelerator(monkeypatch, small_whisper):
    monkeypatch.setattr(pretrained, "on_accelerator", lambda: True)
    with jax.default_matmul_precision("float32"):
        encoder = Whisper(str(small_whisper), 5)
    export = jax.export.export(jax.jit(encoder.forward), platforms=["cuda"])
    program = export(encoder.params, np.zeros(64 * 320 + 400, "f4"), 100).mlir_module()
    products = [line for line in program.splitlines() if re.search(r"\.(dot_g|convol)", line)]
    assert len(products) > 8
    assert all("HIGHEST" in line or "lhs_precision_type = f32" in line for line in products)
    assert "bf16" not in program


def test_a_bert_whose_norms_are_named_gamma_and_beta_gives_the_same(tmp_path):
    model = pretrained.load_pretrained(DEFAULTS.text.encoder, ["bert"], files=["tokenizer.json"])
    shutil.copy(model.folder / "tokenizer.json", tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(model.config | {"num_hidden_layers": 1}))
    # An empty text needs only the first words of the vocabulary.
    modern = {k: v[:512] if "word_emb" in k else v for k, v in model.tensors.items()}
    modern = {k: v for k, v in modern.items() if "layer." not in k or "layer.0." in k}
    old = {
        "bert." + k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v
        for k, v in modern.items()
    }
    features = []
    for name, tensors in (("modern", modern), ("old", old)):
        shutil.copytree(tmp_path, tmp_path / name, ignore=shutil.ignore_patterns("modern", "old"))
        save_file(tensors, tmp_path / name / "model.safetensors")
        features += Bert(str(tmp_path / name))([""])
    np.testing.assert_array_equal(*features)


def test_a_revision_is_pinned_and_a_download_that_breaks_off_is_one_line(monkeypatch):
    def break_off(repository, revision, **_):
        raise RuntimeError(f"closed during {revision} of {repository}\nDetails")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", break_off)
    with pytest.raises(InputError, match=r"not be downloaded: closed during v2 of some/whisper$"):
        Whisper("some/whisper@v2", 5)


def test_the_frame_rate_averages_native_frames(small_whisper):
    (native,) = Whisper(str(small_whisper), 50)([sound(0.5)])
    expected = [[native[:10].mean(0), native[10:20].mean(0), native[20:].mean(0)]]
    np.testing.assert_allclose(Whisper(str(small_whisper), 5)([sound(0.5)]), expected, atol=1e-5)


def test_a_clip_is_encoded_alike_in_a_batch_padded_if_short_and_never_cut(small_whisper):
    encode = Whisper(str(small_whisper), 50)
    middle, short, long = encode([sound(0.7), sound(0.01), sound(45)])
    np.testing.assert_array_equal([middle], encode([sound(0.7)]))
    np.testing.assert_array_equal([short], encode([np.pad(sound(0.01), (0, 1440))]))
    assert len(long) == 45 * 50
    np.testing.assert_array_equal([long[1125:]], encode([sound(45)[360_000:]]))


def test_a_folder_without_the_right_model_is_refused(tmp_path, small_whisper):
    with pytest.raises(InputError, match="is a whisper model, and this stream takes bert"):
        Bert(str(small_whisper))
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        Whisper(str(tmp_path), 5)
