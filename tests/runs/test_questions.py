"""Each kind of question, and corpora as people have them, from votes to predictions."""

import shutil

import numpy as np
import pandas as pd
import pytest

from madjax.corpus.store import Encoder, replace_stream
from madjax.errors import InputError
from madjax.files import read_arrays, read_json
from madjax.reports.rows import read_rows
from madjax.reports.scores import score_table
from madjax.runs.predictor import predict
from madjax.runs.trainer import train
from tests.support import corpus_parts, experiment, make_corpus, tiny

LONGER = {"epochs": 30, "learning_rate": 0.01}
GENRES = np.array(["folk", "jazz", "rock"])


def genre_parts():
    """Simulated. No speakers, and votes that are right 80% of the time on the training items."""
    rng, (utterances, _, arrays) = np.random.default_rng(0), corpus_parts()
    utterances = utterances.drop(columns="speaker").replace("val", "train")
    truth = np.arange(80) % 3
    for item, genre in zip(utterances["item"], truth, strict=True):
        arrays["speech"][item][:, genre] += 6
    said = np.where(rng.random((64, 3)) < 0.7, truth[:64, None], rng.integers(3, size=(64, 3)))
    votes = pd.DataFrame(GENRES[said], utterances["item"][:64], list("abc"))
    votes = votes.rename_axis(columns="annotator").stack().rename("labels").reset_index()
    return (utterances, votes, arrays), utterances[["item"]].assign(labels=GENRES[truth])


def genre_corpus(folder, change=lambda gold: gold):
    parts, gold = genre_parts()
    change(gold).to_csv(make_corpus(folder, parts) / "gold.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def genres(tmp_path_factory):
    return genre_corpus(tmp_path_factory.mktemp("genres"))


@pytest.mark.parametrize("name", ["best", "logistic", "mad_lm"])
def test_single_label_data_gets_one_class_and_is_scored_on_gold(name, genres, tmp_path):
    run = train(tiny(name, genres, **LONGER if name == "mad_lm" else {}), tmp_path)
    labels, probabilities = predict(run, genres)
    np.testing.assert_allclose(probabilities.sum(axis="columns"), 1)
    assert labels.tolist() == probabilities.idxmax(axis="columns").tolist()
    metrics = read_json(run / "metrics.json")
    right = (labels.to_numpy() == GENRES[np.arange(80) % 3])[64:].mean()
    assert metrics["test"]["accuracy"] == pytest.approx(right) and right > 0.7
    assert metrics["targets"] == {"labels": "auto"}
    assert ("val" in metrics) == (name != "best")
    held_out = pd.read_csv(run / "held_out" / "labels.csv")
    assert held_out["labels"].tolist() == labels[64:].tolist()


def test_gold_scores_and_never_teaches(genres, tmp_path):
    wrong = genre_corpus(tmp_path / "wrong", lambda gold: gold.assign(labels="polka"))
    ours, theirs = (train(tiny("logistic", c), tmp_path / f"{c.name}-run") for c in (genres, wrong))
    pd.testing.assert_frame_equal(*(predict(run, genres).probabilities for run in (ours, theirs)))
    assert read_json(theirs / "metrics.json")["test"]["accuracy"] == 0


def test_a_stated_kind_overrules_the_votes(genres, tmp_path):
    run = train(tiny("logistic", genres, kind="multi-label"), tmp_path)
    assert read_json(run / "metrics.json")["targets"] == {"labels": "any"}
    assert predict(run, genres).probabilities.sum(axis="columns").mean() > 1.2


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Ticks, a choice that is sometimes skipped, and a rating, in one file."""
    utterances, votes, arrays = corpus_parts()
    loud = votes["labels"].str.contains("loud")
    votes["volume"] = np.where(loud, "high", "low")
    votes["strain"] = 100 * (2 + 3 * loud + np.random.default_rng(0).integers(2, size=160))
    votes.loc[:15, "volume"] = "?"
    folder = make_corpus(tmp_path_factory.mktemp("mixed"), (utterances, votes, arrays))
    layout = 'labels = "labels,volume,strain"\nskip = "?"\nkind = {strain = "rating"}'
    (folder / "layout.toml").write_text(layout)
    return folder


@pytest.mark.parametrize("name", ["best", "logistic", "erm"])
def test_ticks_choices_and_ratings_share_a_model(name, mixed, tmp_path):
    run = train(tiny(name, mixed, **LONGER if name == "erm" else {}), tmp_path)
    found, test = predict(run, mixed), read_json(run / "metrics.json")["test"]
    assert list(found.ratings) == ["strain", "strain_low", "strain_high"]
    assert found.labels.str.count("volume:").eq(1).all() and "labels:loud" in found.probabilities
    # One of the two annotators ticks `odd`, and only for the speaker of the even items.
    shares = found.shares[64:].mean()
    assert list(found.shares) == list(found.probabilities)
    assert shares["labels:odd"] == pytest.approx(0.25, abs=0.06)
    assert shares["volume:high"] + shares["volume:low"] == pytest.approx(1)
    assert (run / "held_out" / "shares.csv").is_file()
    assert test["questions"]["volume"]["accuracy"] > 0.9 and test["map"] > 0.7
    assert test["r"] > 0.8 and test["rmse"] < 80 and test["coverage"] > 0.8


def test_a_method_for_classes_says_that_it_cannot_learn_ratings(mixed, tmp_path):
    with pytest.raises(InputError, match="MAD-LM cannot learn ratings, since its bias"):
        train(tiny("mad_lm", mixed), tmp_path)


def test_test_items_that_repeat_training_items_are_named_and_not_scored(tmp_path, caplog):
    utterances, votes, arrays = corpus_parts()
    for stream in arrays.values():
        stream.update({"070": stream["003"], "071": stream["004"]})
    arrays["video"]["072"] = arrays["video"]["005"]
    corpus = make_corpus(tmp_path / "corpus", (utterances, votes, arrays))
    metrics = read_json(train(tiny("logistic", corpus), tmp_path / "run") / "metrics.json")
    assert (metrics["test"]["items"], metrics["repeated_items"]) == (14, ["070", "071"])
    assert "repeat those of training: '070', '071'" in caplog.text


def test_labelled_items_without_features_can_be_left_out(tmp_path):
    utterances, votes, arrays = corpus_parts()
    del arrays["speech"]["070"], arrays["video"]["070"]
    corpus = make_corpus(tmp_path / "corpus", (utterances, votes, arrays))
    with pytest.raises(InputError, match=r"--config\.skip_missing=true"):
        train(tiny("logistic", corpus), tmp_path / "run")
    run = train(tiny("logistic", corpus, skip_missing=True), tmp_path / "run")
    assert len(predict(run, corpus, skip_missing=True).labels) == 79


def test_runs_that_learn_from_different_aggregators_share_a_report(tmp_path):
    corpus = make_corpus(tmp_path / "corpus")
    runs = [train(tiny("logistic", corpus, targets=t), tmp_path / t) for t in ("any", "vote")]
    table = score_table(read_rows(runs))
    assert "different aggregators (any, vote)" in table.caption
    assert table.values["f1"][1] < read_json(runs[1] / "metrics.json")["test"]["f1"]


def test_real_crowd_votes_on_music(real_data, tmp_path):
    corpus = tmp_path / "music"
    shutil.copytree(real_data / "music", corpus, copy_function=shutil.copyfile)
    corpus.chmod(0o755)
    with replace_stream(corpus / "features" / "audio", Encoder("music", "", {}), 124) as stream:
        for item, values in read_arrays(corpus / "features.npz").items():
            stream.add(item, values.reshape(1, -1))
    run = train(experiment("best", data=str(corpus)), tmp_path / "run")
    gold = pd.read_csv(corpus / "gold.csv", index_col="item")["labels"]
    test = pd.read_csv(corpus / "utterances.csv").query("split == 'test'")["item"]
    assert (predict(run, corpus).labels[test] == gold[test]).mean() >= 0.66


@pytest.mark.parametrize("name", ["best", "logistic"])
def test_predict_gives_what_was_scored_and_held_out_votes_do_not_move_it(name, tmp_path):
    utterances, votes, arrays = corpus_parts()
    utterances["conversation"] = np.arange(80) // 8
    votes = votes[votes["item"].astype(int) % 3 > 0]  # The others are neighbours.
    corpus = make_corpus(tmp_path / "corpus", (utterances, votes, arrays))
    run = train(tiny(name, corpus), tmp_path / "run")
    utterances.loc[64:, "speaker"], votes.loc[128:, "labels"] = "someone", "loud"
    changed = make_corpus(tmp_path / "changed", (utterances, votes, arrays))
    other = train(tiny(name, changed), tmp_path / "other")
    assert (other / "model.npz").read_bytes() == (run / "model.npz").read_bytes()

    utterances[["item", "conversation"]][::-1].to_csv(corpus / "utterances.csv", index=False)
    (corpus / "annotations.csv").unlink()
    record, found = read_rows([run])[0].runs[0].record, predict(run, corpus)
    np.testing.assert_allclose(
        found.probabilities.loc[record.items], record.probabilities, atol=1e-4
    )
    said = record.scores > record.thresholds
    assert found.labels[record.items].tolist() == ["|".join(record.classes[row]) for row in said]
