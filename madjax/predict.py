"""Labels a corpus or recordings with a trained run: labels and probabilities, or ratings."""

import argparse
from pathlib import Path

from madjax import cli
lazy from madjax.corpus.elan import tier_files
lazy from madjax.corpus.utterances import read_utterances
lazy from madjax.data_tools import labelling
lazy from madjax.files import protect_results, write_results, write_whole
lazy from madjax.flags import load_config
lazy from madjax.runs.predictor import predict


def main() -> None:
    parser = argparse.ArgumentParser(prog=cli.program("predict"), description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder from madjax.train")
    parser.add_argument(
        "corpus",
        type=Path,
        help="a folder with utterances.csv and features; or a recording, a folder of them, or a "
        "table of who is in which",
    )
    parser.add_argument("--out", type=Path, required=True, help="the folder for the tables")
    parser.add_argument(
        "--elan",
        action="store_true",
        help="also write an .eaf file per conversation into OUT/elan, with the answers as tiers",
    )
    parser.add_argument("--textgrid", action="store_true", help="the same for Praat")
    parser.add_argument(
        "--pause", type=float, default=0.4, help="seconds of silence that end an utterance (0.4)"
    )
    parser.add_argument(
        "--skip-missing", action="store_true", help="leave out items that have no features"
    )
    parser.add_argument("--config", type=Path, help="the run's config, if its learner is your own")
    flags = parser.parse_args()

    protect_results(flags.out, "predict", [])
    learner = flags.config and load_config(flags.config).learner.name
    recorded, corpus = labelling.holds_recordings(flags.corpus), flags.corpus
    formats = ["elan"] * (flags.elan or recorded) + ["textgrid"] * flags.textgrid
    if recorded:
        corpus = labelling.corpus_of(flags.corpus, flags.run, flags.out, flags.pause, formats)
    predictions = predict(flags.run, corpus, learner, skip_missing=flags.skip_missing)
    documents = {}
    if formats:
        answers, utterances = (predictions.labels, predictions.ratings), read_utterances(corpus)
        documents = tier_files(formats, corpus, utterances, flags.out, *answers)
        predictions = labelling.with_times(predictions, utterances) if recorded else predictions
    write_results(flags.out, "predict", predictions.files())
    for path, content in documents.items():
        write_whole(path, content)
    print(f"Wrote the model's answers to {flags.out}")


if __name__ == "__main__":
    cli.run(main)
