import numpy as np
import pandas as pd
import pytest

from madjax.corpus.reading import read_corpus
from madjax.corpus.simulate import write_simulated
from madjax.errors import InputError
from madjax.evaluation.metrics import frequency_groups, sum_by_group


def test_the_simulated_corpus_has_the_papers_shape(tmp_path):
    write_simulated(tmp_path)
    corpus = read_corpus(tmp_path)
    assert [len(corpus.part(name)) for name in ("train", "val", "test")] == [3632, 1070, 2090]
    assert (len(corpus.speakers), corpus.questions[0].width, len(corpus.annotators)) == (8, 8, 10)
    assert [np.ptp(f.frames.length) > 20 for f in corpus.features.values()] == [True] * 3

    train = corpus.part("train")
    labels = corpus.votes[0].chosen.reshape(-1, 10, 8).any(axis=1)
    groups = frequency_groups(sum_by_group(labels[train], corpus.speaker[train], 8))
    assert list(groups.of_class) == [0, 2, 1, 0, 2, 1, 0, 1]
    assert list(groups.of_speaker) == [0, 2, 1, 1, 0, 2, 1, 2]
    utterances = pd.read_csv(tmp_path / "utterances.csv")
    assert (utterances.groupby("conversation")["split"].nunique() == 1).all()
    with pytest.raises(InputError, match="already holds a corpus"):
        write_simulated(tmp_path)
