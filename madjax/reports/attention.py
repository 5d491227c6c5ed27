"""Table 3: attention within and between modalities."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from madjax.evaluation.record import Record
from madjax.reports.formats import Table
from madjax.reports.rows import Row


def modality(stream: str) -> str:
    """The speaker's and the listener's video are both video, as in the paper."""
    return next((name for name in ("speech", "video") if name in stream.casefold()), stream)


def modality_attention(record: Record) -> pd.DataFrame:
    """For a token of each row's modality, the share of its attention on each column's."""
    member = pd.get_dummies(pd.Series(map(modality, record.streams.tolist())), dtype=float)
    mass = member.to_numpy().T @ record.attention[record.split == "test"] @ member.to_numpy()
    tokens = mass.sum(axis=-1, keepdims=True)
    shares = np.divide(mass, tokens, out=np.zeros_like(mass), where=tokens > 0)
    utterances = (tokens > 0).sum(axis=0)
    mean = shares.sum(axis=0) / np.where(utterances > 0, utterances, np.nan)
    return pd.DataFrame(mean, member.columns, member.columns)


def attention_table(rows: Sequence[Row]) -> Table:
    lines = []
    for row in rows:
        seeds = [modality_attention(run.record) for run in row.runs]
        cells = [{f"{q} to {k}": seed.at[q, k] for q in seed for k in seed} for seed in seeds]
        lines.append({"method": row.name, **pd.DataFrame(cells).mean().to_dict()})
    values = pd.DataFrame(lines)
    shown = values.set_index("method").map(lambda x: "" if np.isnan(x) else f"{x:.2f}")
    for position, row in enumerate(rows):
        if row.missing:
            shown.iloc[position, 0] = row.missing
    caption = (
        "The share of a token's attention on each modality: the mean over heads, an utterance's "
        "tokens, test utterances and seeds."
    )
    if shown.shape[1] == 1:
        caption += " The corpus has one modality, so there is nothing to compare."
    values["note"] = [row.missing for row in rows]
    return Table(values, shown.rename_axis("Method").reset_index(), caption)
