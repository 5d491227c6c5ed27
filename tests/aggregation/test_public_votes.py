import numpy as np
import pandas as pd
import pytest

from madjax.aggregation import aggregate, aggregate_table
from madjax.answers.layouts import Layout, read_votes
from madjax.answers.votes import code_votes
from madjax.data_tools.corpora import duan
from madjax.errors import InputError
from madjax.experiments import affects_measure as measure
from madjax.experiments import affects_tables, affects_tree


@pytest.fixture(scope="module")
def affects(real_data):
    return code_votes(duan.load(real_data / "upstream/duan").annotations, "duan")


def test_the_authors_files_give_table_1_and_figure_1(affects):
    counts = affects_tables.label_counts(affects)
    assert counts["Ours"].tolist() == counts["Paper"].tolist()
    assert (len(affects.items), len(affects.annotators)) == (78, 57)
    assert affects_tree.tree_edges(affects) == affects_tree.PAPER_EDGES
    assert affects_tree.draw_trees(affects_tree.PAPER_EDGES).startswith(b"\x89PNG")


def test_a_word_in_the_wrong_column_is_refused(tmp_path):
    (tmp_path / "Apple_Naka_1_1_30workers.csv").write_text("," * 13 + "\nt,r,w,suki" + "," * 10)
    with pytest.raises(InputError, match="row 2: 'suki' stands in a column for 'yorokobi'"):
        duan.load(tmp_path)


@pytest.mark.parametrize("model", measure.PAPER_MODELS)
def test_table_4_is_near_the_papers(affects, model):
    place = measure.places(affects.votes, 0, fresh_order=False)
    found = measure.accuracy(affects.votes, measure.MODELS[model], 5, place).mean()
    assert found == pytest.approx(measure.PAPER_TABLE_4[model][1], abs=0.05)


def test_auto_shares_beat_vote_shares(affects):
    place = measure.places(affects.votes, 0, fresh_order=True)
    auto, plain = (measure.accuracy(affects.votes, m, 3, place).mean() for m in ("auto", "vote"))
    assert auto > plain + 0.05


@pytest.mark.parametrize(
    ("name", "method", "column"), [("sl_cf", "bwa", "bwa"), ("sl_bird", "ebcc", "ebcc")]
)
def test_accuracy_equals_the_authors(real_data, name, method, column):
    folder = real_data / "votes"
    published = pd.read_csv(folder / "peer_accuracy.csv", index_col="name").loc[name, column]
    labels = aggregate(pd.read_csv(folder / name / "annotations.csv"), method).labels
    gold = pd.read_csv(folder / name / "gold.csv", index_col="item")["labels"]
    assert (labels[gold.index] == gold).mean() == pytest.approx(published, abs=1e-3)


def test_dawid_and_skenes_own_table_with_repeated_ratings(real_data):
    table = read_votes(
        real_data / "votes/ds1979_anaesthetists/annotations.csv", Layout(repeats="keep")
    )
    result = aggregate_table(table, "ds")
    assert result.annotators["votes"].tolist() == [135, 45, 45, 45, 45]
    assert result.converged and np.isfinite(result.probabilities).all(axis=None)
