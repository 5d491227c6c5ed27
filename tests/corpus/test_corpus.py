import numpy as np
import pandas as pd
import pytest

from madjax.corpus.reading import Reading, read_corpus
from madjax.errors import InputError
from tests.support import corpus_parts, make_corpus


def test_row_order_and_saved_form_change_nothing(tmp_path):
    utterances, annotations, arrays = corpus_parts()
    clean = read_corpus(make_corpus(tmp_path / "clean"))
    other = make_corpus(tmp_path / "other", (utterances, annotations[::-1], arrays))
    typed = utterances[::-1].replace({"split": {"val": "Dev", "test": " TEST"}})
    typed.rename(columns=str.title).to_csv(other / "utterances.csv", sep=";", index=False)
    assert read_corpus(other).digests()["data"] == clean.digests()["data"]
    assert clean.items[:2] == ["000", "001"]


def test_annotations_in_another_format_and_layout_change_nothing(tmp_path):
    clean, folder = (make_corpus(tmp_path / name) for name in ("clean", "other"))
    votes = corpus_parts()[1].replace("", "[]")
    wide = votes.set_index(["item", "annotator"])["labels"].unstack().assign(idle=None)
    wide.rename_axis("Clip").to_excel(folder / "annotations.xlsx")
    (folder / "annotations.csv").unlink()
    with pytest.raises(InputError, match=r"(?s)give --item.*keys of layout\.toml"):
        read_corpus(folder)
    (folder / "layout.toml").write_text('item = "clip"\nannotator-columns = "*"')
    assert read_corpus(folder).digests()["data"] == read_corpus(clean).digests()["data"]


def test_a_folder_with_a_file_per_annotator_changes_nothing(tmp_path):
    clean, folder = (make_corpus(tmp_path / name) for name in ("clean", "other"))
    (folder / "annotations.csv").unlink()
    (folder / "annotations").mkdir()
    for name, own in corpus_parts()[1].groupby("annotator"):
        own[["item", "labels"]].to_csv(folder / "annotations" / f"{name}.csv", index=False)
    assert read_corpus(folder).digests()["data"] == read_corpus(clean).digests()["data"]


def test_a_row_per_label_and_a_held_out_typo_change_nothing(tmp_path):
    utterances, annotations, arrays = corpus_parts()
    annotations.loc[159, "labels"] += "|smiel"
    one_each = annotations.assign(labels=annotations["labels"].str.split("|")).explode("labels")
    changed = read_corpus(make_corpus(tmp_path / "changed", (utterances, one_each, arrays)))
    assert (
        changed.digests()["data"] == read_corpus(make_corpus(tmp_path / "clean")).digests()["data"]
    )


def test_the_digest_follows_labels_speakers_splits_and_features(tmp_path):
    variants = [corpus_parts() for _ in range(5)]
    variants[1][0].loc[0, "speaker"] = "s1"
    variants[2][0].loc[0, "split"] = "val"
    variants[3][1].loc[0, "labels"] = "odd"
    variants[4][2]["video"]["007"] += 1
    corpora = [make_corpus(tmp_path / str(n), parts) for n, parts in enumerate(variants)]
    assert len({read_corpus(folder).digests()["data"] for folder in corpora}) == 5


def test_an_item_that_nobody_labelled_is_left_out_and_one_missing_stream_is_masked(tmp_path):
    utterances, annotations, arrays = corpus_parts()
    del arrays["video"]["001"]
    parts = utterances, annotations[annotations["item"] != "000"], arrays
    corpus = read_corpus(make_corpus(tmp_path, parts))
    assert corpus.items[0] == "001"
    assert [bool(f.frames.length[0]) for f in corpus.features.values()] == [True, False]


def test_without_a_split_conversations_stay_whole(tmp_path):
    utterances, *rest = corpus_parts()
    utterances = utterances.drop(columns="split").assign(conversation=np.arange(80) // 8)
    corpus = read_corpus(make_corpus(tmp_path, (utterances, *rest)))
    assert (corpus.split.part.reshape(10, 8) == corpus.split.part[::8, None]).all()
    assert pd.crosstab(corpus.speaker, corpus.split.part).to_numpy().all()


@pytest.mark.parametrize(
    ("table", "rows", "column", "value", "message"),
    [
        (0, slice(64, 79), "split", "train", "the test split is empty"),
        (0, 3, "split", "tset", r"utterances.csv, row 5: split is 'tset'"),
        (0, 3, "split", "", r"row 5: split is ''"),
        (0, 3, "speaker", "", "row 5: speaker is empty"),
        (0, 3, "item", "000", "row 5: item '000' is listed twice"),
        (1, 3, "item", "1", r"annotations.csv, row 5: item '1' is not in"),
        (1, 3, "item", "\uff1001", "'001' and '.01' may be one id or two"),
        (1, slice(None), "labels", "", "no annotator chose any label"),
    ],
)
def test_bad_tables_are_refused(tmp_path, table, rows, column, value, message):
    parts = corpus_parts()
    parts[table].loc[rows, column] = value
    with pytest.raises(InputError, match=message):
        read_corpus(make_corpus(tmp_path, parts))


def test_missing_features_are_refused(tmp_path):
    utterances, annotations, arrays = corpus_parts()
    with pytest.raises(InputError, match="has no features; run"):
        read_corpus(make_corpus(tmp_path / "bare", (utterances, annotations, {})))
    del arrays["speech"]["070"], arrays["video"]["070"]
    folder = make_corpus(tmp_path / "gap", (utterances, annotations, arrays))
    with pytest.raises(InputError, match="no features for item '070'"):
        read_corpus(folder)
    with pytest.raises(InputError, match="no stream is named 'text'"):
        read_corpus(folder, Reading(streams="speech,text"))
    arrays = corpus_parts()[2] | {"late": {"070": np.ones((1, 2))}}
    with pytest.raises(InputError, match="'late' has features for no training item"):
        read_corpus(make_corpus(tmp_path / "late", (utterances, annotations, arrays)))
