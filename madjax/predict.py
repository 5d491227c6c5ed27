"""Labels a corpus with a trained run: labels and probabilities, or ratings."""

import argparse
from pathlib import Path

from madjax import cli


def main() -> None:
    parser = argparse.ArgumentParser(prog=cli.program("predict"), description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder from madjax.train")
    parser.add_argument("corpus", type=Path, help="a folder with utterances.csv and features")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the tables")
    parser.add_argument(
        "--elan",
        action="store_true",
        help="also write an .eaf file per conversation into OUT/elan, with the labels as tiers",
    )
    parser.add_argument(
        "--skip-missing", action="store_true", help="leave out items that have no features"
    )
    parser.add_argument("--config", type=Path, help="the run's config, if its learner is your own")
    flags = parser.parse_args()

    from madjax.files import protect_results, write_results, write_whole
    from madjax.flags import load_config
    from madjax.runs.predictor import predict

    protect_results(flags.out, "predict", [])
    learner = flags.config and load_config(flags.config).learner.name
    predictions = predict(flags.run, flags.corpus, learner, skip_missing=flags.skip_missing)
    documents = {}
    if flags.elan:
        from madjax.corpus.elan.writing import elan_files
        from madjax.corpus.utterances import read_utterances

        utterances = read_utterances(flags.corpus)
        documents = elan_files(flags.corpus, utterances, flags.out / "elan", predictions.labels)
    write_results(flags.out, "predict", predictions.files())
    for path, content in documents.items():
        write_whole(path, content)
    print(f"Wrote the model's answers to {flags.out}")


if __name__ == "__main__":
    cli.run(main)
