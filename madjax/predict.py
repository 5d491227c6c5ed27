"""Labels a corpus with a trained run: writes labels.csv and calibrated probabilities.csv."""

import argparse
from pathlib import Path

from madjax import cli


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m madjax.predict", description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder from madjax.train")
    parser.add_argument("corpus", type=Path, help="a folder with utterances.csv and features")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the two tables")
    parser.add_argument(
        "--elan",
        action="store_true",
        help="also write an .eaf file per conversation into OUT/elan, with the labels as tiers",
    )
    flags = parser.parse_args()

    from madjax.files import protect_foreign, write_whole
    from madjax.runs.predictor import predict
    from madjax.tables import write_table

    files = {name: f"{name}.csv" for name in ("probabilities", "labels")}
    protect_foreign(flags.out, list(files.values()))
    predictions, documents = predict(flags.run, flags.corpus), {}
    if flags.elan:
        from madjax.corpus.elan.writing import elan_files
        from madjax.corpus.utterances import read_utterances

        utterances = read_utterances(flags.corpus)
        documents = elan_files(flags.corpus, utterances, flags.out / "elan", predictions.labels)
    for name, file in files.items():
        write_table(flags.out / file, getattr(predictions, name).reset_index(allow_duplicates=True))
    for path, content in documents.items():
        write_whole(path, content)
    print(f"Wrote model labels for {len(predictions.labels):,} items to {flags.out}")


if __name__ == "__main__":
    cli.run(main)
