import json
import shutil

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from madjax.config import choice
from madjax.errors import InputError
from madjax.evaluation.calibration import sigmoid
from madjax.files import read_arrays
from madjax.runs.inputs import load_corpus
from madjax.runs.predictor import predict
from madjax.runs.targets import Targets
from madjax.runs.trainer import train
from tests.support import corpus_parts, make_corpus, raw_scores, tiny

SETTINGS = {"epochs": 30, "learning_rate": 0.01, "checkpoint_steps": 40}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def run(tmp_path_factory, corpus):
    return train(tiny("mad_lm", corpus, **SETTINGS), tmp_path_factory.mktemp("run"))


def scores(run):
    return (run / "scores.csv").read_bytes()


def test_the_run_learns_and_its_metrics_follow_from_its_scores(run):
    assert list(pd.read_csv(run / "scores.csv")) == ["item", "split", "loud", "odd", "smile"]
    table = raw_scores(run)[16:]
    votes = corpus_parts()[1].query("annotator == 'b'").set_index("item")["labels"][table.index]
    f1 = {
        (speaker, name): f1_score(truth, table[name][speaker::2] > 0.5)
        for speaker in (0, 1)
        for name in ("loud", "odd", "smile")
        if (truth := votes[speaker::2].str.contains(name)).any()
    }
    metrics = json.loads((run / "metrics.json").read_text())["test"]
    assert metrics["f1"] == pytest.approx(np.mean(list(f1.values())))
    assert metrics["cells_left_out"] == 1
    assert np.mean([value for (_, name), value in f1.items() if name != "odd"]) > 0.85
    assert list((run / "logs").glob("events.out.tfevents.*"))


def test_the_bias_is_the_largest_rate_among_the_items_own_annotators(tmp_path):
    utterances, annotations, arrays = corpus_parts()
    # Annotator b, who gives `odd` to all of speaker s0, did not see item 002.
    annotations = annotations.query("not (item == '002' and annotator == 'b')")
    folder = make_corpus(tmp_path / "corpus", (utterances, annotations, arrays))
    run = train(tiny("mad_lm", folder, **SETTINGS), tmp_path / "run")
    odd = sigmoid(read_arrays(run / "bias" / "logits.npz")["logits"])[:, 1]
    np.testing.assert_allclose(odd[[0, 1, 2, 78, 79]], [1, 0, 0, 1, 0], atol=0.05)


def test_one_config_twice_is_identical_and_another_seed_is_not(run, corpus, tmp_path):
    assert scores(train(tiny("mad_lm", corpus, **SETTINGS), tmp_path / "same")) == scores(run)
    other = train(tiny("mad_lm", corpus, **SETTINGS, seed=1), tmp_path / "other")
    assert scores(other) != scores(run)


def test_held_out_labels_and_ids_never_reach_the_model(run, tmp_path):
    utterances, annotations, arrays = corpus_parts()
    utterances.loc[48:, "speaker"] = "new speaker"
    annotations.loc[96:, "labels"] = "odd"
    annotations.loc[96:, "annotator"] = ["0 new", "z new"] * 32
    folder = make_corpus(tmp_path / "corpus", (utterances, annotations, arrays))
    changed = train(tiny("mad_lm", folder, **SETTINGS), tmp_path / "run")
    ours, theirs = raw_scores(run), raw_scores(changed)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_targets_come_from_the_named_aggregator(corpus):
    read = load_corpus(tiny("erm", corpus))
    targets = Targets(read.questions, read.votes)
    assert targets.of(read.part("train"), ("any",)).targets[:2, 1].tolist() == [1, 0]
    assert not targets.of(read.part("train"), ("vote",)).targets[:, 1].any()
    with pytest.raises(InputError, match="unknown method 'majority'"):
        train(tiny("erm", corpus, targets="majority"))


@pytest.mark.parametrize("damage", ["unfinished", "truncated", "empty"])
def test_resuming_takes_the_last_whole_step(run, corpus, tmp_path, caplog, damage):
    copy = shutil.copytree(run, tmp_path / "run")
    for name in ("metrics.json", "scores.csv"):
        (copy / name).unlink()
    last = copy / "checkpoints" / "90"
    if damage == "unfinished":
        last.rename(last.with_name("90.orbax-checkpoint-tmp"))
    for path in filter(lambda path: path.is_file(), last.rglob("*")):
        path.write_bytes(path.read_bytes()[:50]) if damage == "truncated" else path.unlink()
    with caplog.at_level("INFO", "madjax"):
        train(tiny("mad_lm", corpus, **SETTINGS), copy)
    assert "Resuming from step 80" in caplog.text
    assert scores(copy) == scores(run)


def test_another_run_or_other_files_are_never_overwritten(run, corpus, tmp_path):
    before = scores(run)
    with pytest.raises(InputError, match=r"different run \(config.seed is 0 there and 1 here"):
        train(tiny("mad_lm", corpus, **SETTINGS, seed=1), run)
    parts = corpus_parts()
    parts[1].loc[0, "labels"] = "odd"
    with pytest.raises(InputError, match="its corpus had other labels"):
        train(tiny("mad_lm", make_corpus(tmp_path, parts), **SETTINGS), run)
    with pytest.raises(InputError, match="is not empty and holds no run"):
        train(tiny("erm", corpus), tmp_path)
    assert scores(run) == before


def test_a_finished_run_is_recognised_after_its_corpus_moves(run, corpus, tmp_path):
    written = (run / "scores.csv").stat().st_mtime_ns
    train(tiny("mad_lm", shutil.copytree(corpus, tmp_path / "moved"), **SETTINGS), run)
    assert (run / "scores.csv").stat().st_mtime_ns == written


def not_a_number(logits, labels):
    return logits * jnp.nan


def test_a_loss_that_turns_nan_stops_the_run(corpus, tmp_path):
    config = tiny("erm", corpus)
    config.loss = choice(not_a_number)
    with pytest.raises(InputError, match="the loss is nan at step 1"):
        train(config, tmp_path)
    with pytest.raises(InputError, match="has not finished"):
        predict(tmp_path, corpus)


def one_number(logits, labels):
    return jnp.mean((logits - labels.targets) ** 2)


def test_a_loss_of_the_wrong_shape_is_refused_and_leaves_its_folder_free(corpus, tmp_path):
    config = tiny("erm", corpus)
    config.loss = choice(one_number)
    with pytest.raises(
        InputError, match=r"config.loss gives the shape \(\); it must give one value"
    ):
        train(config, tmp_path)
    assert (train(tiny("logistic", corpus), tmp_path) / "metrics.json").is_file()


def test_predict_needs_only_items_and_features_and_applies_the_stored_rules(run, tmp_path):
    _, annotations, arrays = corpus_parts()
    items = ["070", "050", "079", "048", "066", "051", "060"]
    bare = make_corpus(tmp_path, (pd.DataFrame({"item": items}), annotations, arrays))
    (bare / "annotations.csv").unlink()
    labels, probabilities = predict(run, bare)
    raw = raw_scores(run).loc[items]
    stored = pd.read_csv(run / "scores.csv", dtype={"item": str}, index_col="item").loc[items]
    np.testing.assert_allclose(probabilities, stored.drop(columns="split"), atol=1e-4)
    rule = json.loads((run / "model.json").read_text())["calibration"]
    expected = sigmoid((rule["slope"] * np.log(raw / (1 - raw)) + rule["intercept"]).to_numpy())
    assert list(labels.index) == list(probabilities.index) == items
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    chosen = (raw > rule["threshold"]).to_numpy()
    assert list(labels) == ["|".join(raw.columns[row]) for row in chosen]


def test_predict_refuses_equally_wide_features_of_another_encoder(run, tmp_path):
    with pytest.raises(InputError, match=r"from other encoder, 5 wide, .* on test encoder, 5 wide"):
        predict(run, make_corpus(tmp_path, encoder="other encoder"))
