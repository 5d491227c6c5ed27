"""A PyTorch user's script for what `madjax.train` with `erm` and `madjax.predict` do.

Usage: python -m benchmarks.training_script RECIPE train|predict CORPUS RUN

It does less than madjax: it checks no input, and fits no calibration or thresholds.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.training_torch import RECIPES, Fusion, Recipe, Trainer

EPOCHS, BATCH_SIZE, CHECKPOINT_STEPS = 10, 100, 100
Stream = tuple[np.ndarray, np.ndarray, np.ndarray]


def read_stream(folder: Path, items: list[str]) -> Stream:
    width = json.loads((folder / "stream.json").read_text())["width"]
    lines = json.loads("[" + ",".join((folder / "index.jsonl").read_text().splitlines()) + "]")
    spans = {line[0]: line[1:3] for line in lines}
    start, length = np.array([spans.get(item, (0, 0)) for item in items]).T
    values = np.asarray(np.memmap(folder / "values.f32", np.float32, "r")).reshape(-1, width)
    return values, start, length


def scaling(stream: Stream, items: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    values, start, length = stream
    frames = np.concatenate([values[start[item] :][: length[item]] for item in items])
    return torch.from_numpy(frames.mean(axis=0)), torch.from_numpy(1 / frames.std(axis=0))


def train(
    recipe: Recipe, table: pd.DataFrame, streams: list[Stream], corpus: Path, run: Path
) -> None:
    votes = pd.read_csv(corpus / "annotations.csv", dtype=str, keep_default_na=False)
    chosen = votes["labels"].str.get_dummies().drop(columns="", errors="ignore")
    labels = chosen.groupby(votes["item"]).max().loc[table["item"]]
    targets, classes = labels.to_numpy(np.float32), list(labels.columns)
    training, val = (np.flatnonzero(table["split"] == name) for name in ("train", "val"))
    model = Fusion([scaling(stream, training) for stream in streams], len(classes))
    trainer, rng = Trainer(recipe, model, streams), np.random.default_rng(0)
    optimizer, cuts = trainer.optimizer(), range(BATCH_SIZE, len(training), BATCH_SIZE)
    batches = [b for _ in range(EPOCHS) for b in np.split(rng.permutation(training), cuts)]
    run.mkdir(exist_ok=True)
    for step, batch in enumerate(batches, 1):
        loss = trainer.step(optimizer, batch, targets)
        if step % CHECKPOINT_STEPS == 0 or step == len(batches):
            torch.save([model.state_dict(), optimizer.state_dict()], run / "checkpoint.pt")
            print(step, loss, ((trainer.infer(val) > 0) == targets[val]).mean())
    torch.save([model.scaling, classes, model.state_dict()], run / "model.pt")
    write_scores(trainer, table[table["split"] != "train"], classes, run / "scores.csv")


def predict(recipe: Recipe, table: pd.DataFrame, streams: list[Stream], run: Path) -> None:
    standardisation, classes, weights = torch.load(run / "model.pt", weights_only=True)
    model = Fusion(standardisation, len(classes))
    model.load_state_dict(weights)
    write_scores(Trainer(recipe, model, streams), table, classes, run / "probabilities.csv")


def write_scores(trainer: Trainer, table: pd.DataFrame, classes: list[str], path: Path) -> None:
    logits = trainer.infer(table.index.to_numpy())
    pd.DataFrame(1 / (1 + np.exp(-logits)), table["item"], classes).to_csv(path)


def main(recipe: str, job: str, corpus: Path, run: Path) -> None:
    table = pd.read_csv(corpus / "utterances.csv", dtype=str)
    folders = sorted(corpus.glob("features/[!.]*"))
    streams = [read_stream(folder, list(table["item"])) for folder in folders]
    if job == "train":
        train(RECIPES[recipe], table, streams, corpus, run)
    else:
        predict(RECIPES[recipe], table, streams, run)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]))
