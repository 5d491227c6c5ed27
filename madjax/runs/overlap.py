"""Which speakers and conversations of the held-out items a model had met before."""

import numpy as np
import pandas as pd

from madjax.corpus.corpus import Corpus
from madjax.corpus.reading import NOBODY
from madjax.corpus.splits import names_in


def people_of(corpus: Corpus) -> np.ndarray:
    """[N] a code for who speaks. `config.speaker_column` may name groups, so it comes second."""
    named = _groups(corpus, "speaker")
    return corpus.speaker if named is None else named


def met_before(corpus: Corpus, group: np.ndarray) -> np.ndarray:
    """[N] whether the model that answered each held-out item had met others of its group."""
    part = corpus.split.part
    if corpus.fold is None:
        tuned = (part == "test") & np.isin(group, group[part == "val"])
        return np.isin(group, group[part == "train"]) | tuned
    usable = pd.Series(part != "")
    in_all, in_fold = (usable.groupby(by).transform("sum") for by in (group, [group, corpus.fold]))
    return (in_all > in_fold).to_numpy()


def overlap(corpus: Corpus, tested: np.ndarray) -> dict[str, dict[str, int] | None]:
    """For metrics.json. None where the corpus names no speakers, or no conversations."""

    def count(group: np.ndarray | None) -> dict[str, int] | None:
        if group is None:
            return None
        met = group[tested][met_before(corpus, group)[tested]]
        return {
            "test": len(np.unique(group[tested])),
            "met": len(np.unique(met)),
            "items": len(met),
        }

    people = _groups(corpus, "speaker") if corpus.speakers == [NOBODY] else people_of(corpus)
    return {"speakers": count(people), "conversations": count(_groups(corpus, "conversation"))}


def _groups(corpus: Corpus, column: str) -> np.ndarray | None:
    utterances = corpus.utterances[: len(corpus.items)]
    if column not in utterances or (utterances[column] == "").all():
        return None
    return pd.factorize(names_in(utterances, column), sort=True)[0]
