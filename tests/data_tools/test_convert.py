import json

import numpy as np
import pandas as pd
import pytest

from madjax.corpus.reading import read_corpus
from madjax.data_tools.corpora import hazumi, speechocean762
from madjax.errors import InputError
from tests.data_tools.support import rows_of, run
from tests.support import command


def write_speechocean(folder, utterances, scores):
    """Lays tables out as the corpus's authors do."""
    for part, rows in utterances.groupby("official_split"):
        (folder / part).mkdir()
        files = {"wav.scp": ("item", "audio"), "utt2spk": ("item", "speaker")}
        files |= {"text": ("item", "text"), "spk2age": ("speaker", "age")}
        for name, (key, value) in (files | {"spk2gender": ("speaker", "gender")}).items():
            (folder / part / name).write_text("\n".join((rows[key] + "\t" + rows[value]).unique()))
    lists = scores.rename(columns={"prosody": "prosodic"}).groupby("item").agg(list)
    (folder / "resource").mkdir()
    (folder / "resource/scores-detail.json").write_text(json.dumps(lists.to_dict("index")))


def test_speechocean_classes_and_groups(tmp_path):
    columns = ["item", "speaker", "official_split", "audio", "text", "gender", "age"]
    rows = [["01", "1", "train", "a.wav", "A B", "f", "8"], ["02", "2", "test", "b", "C", "m", "9"]]
    scores = {"item": ["01", "01", "02"], "accuracy": [10, 9, 4], "fluency": [5, 9, 10]}
    scores = pd.DataFrame(scores).assign(prosody=[0, 9, 5])
    write_speechocean(tmp_path, pd.DataFrame(rows, columns=columns), scores)
    rated = speechocean762.load(tmp_path, ratings=True)
    assert rated.annotations.to_csv(index=False).split() == [
        "item,annotator,accuracy,fluency,prosody",
        *("01,e1,10,5,0", "01,e2,9,9,9", "02,e1,4,10,5"),
    ]
    assert rated.layout == {"labels": "accuracy,fluency,prosody", "kind": "rating"}
    utterances, annotations, *_ = speechocean762.load(tmp_path)
    assert list(utterances["group"]) == ["f_05-08", "m_09-15"]
    assert list(utterances.loc[0, ["text", "audio"]]) == ["A B", str(tmp_path / "a.wav")]
    assert annotations.to_numpy().tolist() == [
        ["01", "e1", "accuracy_perfect|prosody_poor"],
        ["01", "e2", ""],
        ["02", "e1", "accuracy_poor|fluency_perfect"],
    ]
    (tmp_path / "test/spk2gender").write_text("")
    with pytest.raises(InputError, match="spk2gender: has no line for 2"):
        speechocean762.load(tmp_path)


def test_speechocean_rebuilds_the_real_corpus(tmp_path, real_data):
    def table(name):
        return pd.read_csv(real_data / "speechocean762" / name, dtype=str, na_filter=False)

    scores = pd.read_csv(real_data / "speechocean762/scores.csv", dtype={"item": str})
    write_speechocean(tmp_path, table("utterances.csv"), scores)
    utterances, annotations, *_ = speechocean762.load(tmp_path)
    same = ["item", "speaker", "group", "split", "official_split", "text"]
    expected = table("utterances.csv").sort_values("item")
    np.testing.assert_array_equal(utterances[same], expected[same])

    def votes(rows):
        return {(item, who, frozenset(labels.split("|"))) for item, who, labels in rows.to_numpy()}

    assert votes(annotations) == votes(table("annotations.csv"))


def test_hazumi_classes_and_streams(tmp_path):
    table = {f"TC{n}": [4, 1] for n in range(1, 6)} | {f"TS{n}": [n + 2, 2] for n in range(1, 6)}
    names = ["pcm_RMSenergy_sma_max", "F0_sma_de_kurtosis", "word#1", "17_acceleration_max", "x"]
    table = pd.DataFrame(table | {name: [n, 1e16] for n, name in enumerate(names)})
    table.to_csv(tmp_path / "F1.csv", index=False)
    _, annotations, arrays, _ = hazumi.load(tmp_path)
    labels = ["", "", "", "sentiment_high", "sentiment_high|sentiment_top"]
    labels += ["sentiment_low|continue_low|continue_bottom"] * 5
    assert list(annotations["labels"]) == labels
    first = {name: frames["F1-0"].tolist() for name, frames in arrays.items()}
    assert first == {"speech": [[0, 1]], "text": [[2]], "video": [[3, 4]]}
    run("data_tools.convert", "hazumi", tmp_path, tmp_path / "rated", "--kind=rating")
    assert (tmp_path / "rated/layout.toml").read_text() == 'labels = "TS,TC"\nkind = "rating"\n'
    rated = rows_of(tmp_path / "rated/annotations.csv", "item", "annotator", "ts", "tc")
    assert rated[4:6] == [("F1-0", "r5", "7", "4"), ("F1-1", "r1", "2", "1")]
    table.assign(TS2=[4, 9]).to_csv(tmp_path / "F1.csv", index=False)
    with pytest.raises(InputError, match="row 3: TS2 is not a rating"):
        hazumi.load(tmp_path)


def test_hazumi_converts_to_a_trainable_corpus(tmp_path, real_data):
    result = command("data_tools.convert", "hazumi", real_data / "upstream/hazumi1902", tmp_path)
    assert result.returncode == 0, result.stderr
    corpus = read_corpus(tmp_path)
    assert (len(corpus.items), len(corpus.speakers), len(corpus.annotators)) == (2337, 28, 5)
    assert [f.frames.values.shape[1] for f in corpus.features.values()] == [384, 984, 95]
