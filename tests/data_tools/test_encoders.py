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
from tokenizers import Tokenizer, models, pre_tokenizers

from madjax.corpus.features import read_features
from madjax.corpus.utterances import read_utterances
from madjax.data_tools.encoders import pretrained
from madjax.data_tools.encoders.bert import Bert
from madjax.data_tools.encoders.images import ImageEncoder
from madjax.data_tools.encoders.speech import SpeechEncoder
from madjax.data_tools.streams import get_extraction_config
from madjax.errors import InputError
from tests.data_tools.support import frames_of, grey, portrait, run

DEFAULTS = get_extraction_config()
WHISPER, DINOV2 = "openai/whisper-tiny", "facebook/dinov2-small"


def sound(seconds):
    time = np.arange(round(16_000 * seconds)) / 16_000
    noise = np.random.default_rng(0).normal(0, 0.02, len(time))
    return (0.3 * np.sin(2 * np.pi * 200 * time * (1 + time / 9)) + noise).astype("f4")


def frames(features):
    return [own.frames for own in features]


def moments(states):
    """Of states [1, T, width] from transformers."""
    x = np.concatenate(states)
    x = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
    return np.stack([x.mean(axis=1), x.std(axis=1)], axis=1)


def saved(model, folder):
    """With every weight at random: fresh norms and biases would hide a mix-up."""
    import torch

    torch.manual_seed(0)
    for name, weights in model.named_parameters():
        weights.normal_(1 if "norm.weight" in name.lower() else 0, 0.3)
    model.eval().save_pretrained(folder)
    return model.base_model


@pytest.fixture(scope="module", autouse=True)
def weights_read_once():
    read = pretrained.load_pretrained
    load = cache(lambda name, kinds, files: read(name, dict(kinds), files))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            pretrained,
            "load_pretrained",
            lambda name, kinds, files=(): load(name, tuple(kinds.items()), tuple(files)),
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

    name = WHISPER
    mel = transformers.WhisperFeatureExtractor.from_pretrained(name)(
        sound(seconds), sampling_rate=16_000, padding="longest", return_tensors="pt"
    ).input_features
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    # It insists on as many frames as it has positions, so give it only the clip's positions.
    count = (mel.shape[-1] + 1) // 2
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:count]
    )
    vars(encoder.config)["max_source_positions"] = mel.shape[-1] / 2
    expected = encoder(mel, output_hidden_states=True)
    (found,) = SpeechEncoder(name, 50)([sound(seconds)])
    np.testing.assert_allclose([found.frames], expected.last_hidden_state, atol=5e-3)
    # The last of its states has been through the final norm.
    layers = found.layers.reshape(4, 2, -1)[:3]
    np.testing.assert_allclose(layers, moments(expected.hidden_states[1:4]), atol=1e-3)


@pytest.mark.parametrize(
    ("architecture", "large", "more"),
    [
        ("Wav2Vec2ForCTC", False, {}),
        ("HubertModel", False, {"feat_proj_layer_norm": False, "num_conv_pos_embeddings": 5}),
        ("WavLMModel", True, {"num_buckets": 16, "max_bucket_distance": 20}),
    ],
)
def test_the_wav2vec2_family_matches_transformers(
    transformers, tmp_path, architecture, large, more
):
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 12}
    sizes |= {"num_hidden_layers": 3, "conv_dim": [6] * 7, "num_conv_pos_embedding_groups": 2}
    if large:
        sizes |= {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
    build = getattr(transformers, architecture)
    model = saved(build(build.config_class(**sizes | more)), tmp_path)
    with pytest.raises(InputError, match=r"has no preprocessor_config\.json"):
        SpeechEncoder(str(tmp_path), 50)
    scaling = transformers.Wav2Vec2FeatureExtractor(do_normalize=large)
    scaling.save_pretrained(tmp_path)

    for depth, seconds in (3, 0.731), (2, 1.304):  # The second fills its bucket to the last frame.
        del model.encoder.layers[depth:]
        inputs = scaling(sound(seconds), sampling_rate=16_000, return_tensors="pt")
        expected = model(inputs.input_values, output_hidden_states=True)
        (found,) = SpeechEncoder(str(tmp_path), 50, depth=depth)([sound(seconds)])
        np.testing.assert_allclose([found.frames], expected.last_hidden_state, atol=1e-3)
        np.testing.assert_allclose(
            found.layers[:16], moments(expected.hidden_states[1:2]).ravel(), atol=1e-3
        )


@pytest.mark.parametrize("architecture", ["RobertaForMaskedLM", "XLMRobertaModel"])
def test_roberta_matches_transformers_up_to_its_last_position(transformers, tmp_path, architecture):
    import torch

    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 12, "vocab_size": 5}
    build = getattr(transformers, architecture)
    config = build.config_class(**sizes, num_hidden_layers=3, max_position_embeddings=8)
    model = saved(build(config), tmp_path)
    words = Tokenizer(models.WordLevel({"a": 3, "b": 4}))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.save(str(tmp_path / "tokenizer.json"))

    windows = [torch.tensor([ids]) for ids in ([3, 4, 4, 3, 3, 3], [4, 3])]
    states = [model(ids, output_hidden_states=True).hidden_states for ids in windows]
    means = np.array([np.concatenate(own).mean(axis=1) for own in states])
    (found,) = Bert(str(tmp_path))(["a b b a a a b a"])
    np.testing.assert_allclose(found.frames, means[:, 3], atol=1e-4)
    np.testing.assert_allclose(found.layers, means[:, 1:3].mean(axis=0).ravel(), atol=1e-4)
    (early,) = Bert(str(tmp_path), depth=1)(["b a"])
    np.testing.assert_allclose(early.frames, means[1:, 1], atol=1e-4)


def test_sentences_match_transformers_and_a_long_one_is_not_cut(transformers):
    name, texts = DEFAULTS.text.encoder, ["Oh, really?", "それは本当に嬉しいですね。", "=1+1 <b>"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    expected = [model(**tokenizer(t, return_tensors="pt")).last_hidden_state.mean(1) for t in texts]
    *short, long = frames(Bert(name)([*texts, "yes " * 126 + texts[0]]))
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
    expected = model(torch.tensor(pixels).float().permute(0, 3, 1, 2), output_hidden_states=True)
    (found,) = ImageEncoder(DINOV2, 5, True)([picture])
    np.testing.assert_allclose(found.frames, expected.pooler_output, atol=1e-3)
    patches = moments([expected.hidden_states[layer][:, 1:] for layer in (6, 12)])
    np.testing.assert_allclose(found.layers, patches[:, 0].ravel(), atol=1e-3)


def test_mobilenet_matches_timm():
    """timm needs torchvision, so its output is stored, beside the call that made it."""
    expected = json.loads(Path(__file__).with_name("timm_mobilenet.json").read_text())["features"]
    encode, pictures = ImageEncoder(**DEFAULTS.video), [portrait()[:224, :224], grey(9, 224, 224)]
    first, second, both = encode([pictures[0][None], pictures[1][None], np.stack(pictures)])
    np.testing.assert_allclose(first.frames, [expected], atol=1e-3)
    assert len(both.layers) == sum(encode.identity.layers) == 2 * (24 + 48 + 96)
    np.testing.assert_allclose(both.layers, (first.layers + second.layers) / 2, atol=1e-5)


@pytest.mark.parametrize(
    ("load", "inputs"),
    [
        (lambda: SpeechEncoder(WHISPER, 5), [np.zeros(64 * 320 + 400, "f4"), 100]),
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
    exported = export(encoder.params(), *inputs)
    assert "xbf16>" in exported.mlir_module()
    assert all(output.dtype == np.float32 for output in exported.out_avals)


def test_float32_is_not_rounded_on_an_accelerator(monkeypatch, small_whisper):
    monkeypatch.setattr(pretrained, "on_accelerator", lambda: True)
    with jax.default_matmul_precision("float32"):
        encoder = SpeechEncoder(str(small_whisper), 5)
    export = jax.export.export(jax.jit(encoder.forward), platforms=["cuda"])
    program = export(encoder.params(), np.zeros(64 * 320 + 400, "f4"), 100).mlir_module()
    products = [line for line in program.splitlines() if re.search(r"\.(dot_g|convol)", line)]
    assert len(products) > 8
    assert all("HIGHEST" in line or "lhs_precision_type = f32" in line for line in products)
    assert "bf16" not in program


def test_a_bert_whose_norms_are_named_gamma_and_beta_gives_the_same(tmp_path):
    model = pretrained.load_pretrained(DEFAULTS.text.encoder, {"bert": ""}, ["tokenizer.json"])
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
        features += frames(Bert(str(tmp_path / name))([""]))
    np.testing.assert_array_equal(*features)


def test_a_revision_is_pinned_and_a_download_that_breaks_off_is_one_line(monkeypatch):
    def break_off(repository, revision, **_):
        raise RuntimeError(f"closed during {revision} of {repository}\nDetails")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", break_off)
    with pytest.raises(InputError, match=r"not be downloaded: closed during v2 of some/whisper$"):
        SpeechEncoder("some/whisper@v2", 5)


def test_the_frame_rate_averages_native_frames(small_whisper):
    ((native, _),) = SpeechEncoder(str(small_whisper), 50)([sound(0.5)])
    expected = [[native[:10].mean(0), native[10:20].mean(0), native[20:].mean(0)]]
    np.testing.assert_allclose(
        frames(SpeechEncoder(str(small_whisper), 5)([sound(0.5)])), expected, atol=1e-5
    )


def test_a_clip_is_encoded_alike_in_a_batch_padded_if_short_and_never_cut(small_whisper):
    encode = SpeechEncoder(str(small_whisper), 50)
    middle, short, long = encode([sound(0.7), sound(0.01), sound(45)])
    np.testing.assert_equal([middle], encode([sound(0.7)]))
    np.testing.assert_equal([short], encode([np.pad(sound(0.01), (0, 1440))]))
    first, second = encode(np.split(sound(45), 2))
    assert len(long.frames) == 45 * 50
    np.testing.assert_array_equal(long.frames[1125:], second.frames)
    np.testing.assert_allclose(long.layers, (first.layers + second.layers) / 2, atol=1e-6)


def test_a_folder_without_the_right_model_is_refused(tmp_path, small_whisper):
    with pytest.raises(InputError, match="is a whisper model, and this stream takes bert"):
        Bert(str(small_whisper))
    with pytest.raises(InputError, match="the depth is 3, and must be from 1 to 2"):
        SpeechEncoder(str(small_whisper), 5, depth=3)
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        SpeechEncoder(str(tmp_path), 5)
