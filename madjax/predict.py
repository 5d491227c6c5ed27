"""Labels a corpus with a trained run: writes labels.csv and calibrated probabilities.csv."""

import argparse
from pathlib import Path

from madjax import cli


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m madjax.predict", description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder from madjax.train")
    parser.add_argument("corpus", type=Path, help="a folder with utterances.csv and features")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the two tables")
    flags = parser.parse_args()

    from madjax.data.files import protect_foreign
    from madjax.data.tables import write_table
    from madjax.runs.predictor import predict

    files = {name: f"{name}.csv" for name in ("probabilities", "labels")}
    protect_foreign(flags.out, list(files.values()))
    predictions = predict(flags.run, flags.corpus)
    for name, file in files.items():
        write_table(flags.out / file, getattr(predictions, name).reset_index())
    print(f"Wrote model labels for {len(predictions.labels):,} items to {flags.out}")


if __name__ == "__main__":
    cli.run(main)
