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

    from madjax.data.tables import write_table
    from madjax.runs.predictor import predict

    predictions = predict(flags.run, flags.corpus)
    for name, table in predictions._asdict().items():
        write_table(flags.out / f"{name}.csv", table.reset_index(allow_duplicates=True))
    print(f"Wrote model labels for {len(predictions.labels):,} items to {flags.out}")


if __name__ == "__main__":
    cli.run(main)
