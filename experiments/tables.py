"""The tables and figures of Shinoda et al. (2024), with rivals and MAD-GP, on any corpus.

Trains what is not yet trained. A `--config.FIELD=VALUE` flag, such as `--config.data=CORPUS`,
applies to every row that has the field.
"""

import argparse
from pathlib import Path

from ml_collections import ConfigDict

from madjax import cli
from madjax.flags import load_config, override_each, parse_with_overrides
lazy from madjax.reports.parts import protect_parts, write_part
lazy from madjax.reports.rows import Row, distinctly_named, read_rows
lazy from madjax.runs.inputs import load_shared_corpus
lazy from madjax.runs.sweep import sweep

# Config files, in the order of the paper's Table 2.
TABLE_2 = (
    *("erm", "rw", "focal", "cb", "cb_focal", "cas", "r_bce", "db", "db_focal"),
    *("co_teaching", "co_teaching_plus"),
    *("poe_speech", "poe_video", "lm_speech", "lm_video"),
    *("mad_poe", "mad_lm", "mad_lm_no_annotator", "mad_lm_no_speaker"),
)
RIVALS = (
    *("logit_adjusted", "asl", "group_dro"),
    *("soft_labels", "annotator_heads", "crowd_layer", "logistic"),
)
METHODS = (*TABLE_2, *RIVALS, "best")
ROWS = {
    "table2": METHODS,
    "ranking": METHODS,
    "table3": ("erm", "lm_speech", "mad_lm"),
    "figures": ("erm", "mad_lm"),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m madjax.experiments.tables", description=__doc__
    )
    parser.add_argument("parts", nargs="+", choices=list(ROWS))
    parser.add_argument("--out", type=Path, required=True, help="for results, and runs under it")
    parser.add_argument("--seeds", type=int, default=5, choices=range(1, 101), metavar="N")
    parser.add_argument(
        "--also",
        type=Path,
        action="append",
        default=[],
        metavar="CONFIG.py",
        help="one more row; repeatable",
    )
    parser.add_argument(
        "--only",
        type=lambda names: names.split(","),
        metavar="NAME,NAME",
        help="these files of experiments/ as the rows, such as erm,best",
    )
    flags, overrides = parse_with_overrides(parser)
    files = {
        part: [Path(__file__).with_name(f"{row}.py") for row in flags.only or ROWS[part]]
        + flags.also
        for part in flags.parts
    }
    configs = _configs([path for paths in files.values() for path in paths], overrides)

    protect_parts(flags.parts, flags.out)
    corpus = load_shared_corpus(list(configs.values()))
    results = sweep(corpus, list(configs.values()), flags.seeds, flags.out)
    rows = {
        path: read_rows(swept.runs)[0] if swept.runs else Row(swept.name, [], swept.missing)
        for path, swept in zip(configs, results, strict=True)
    }
    for part, paths in files.items():
        print(write_part(part, distinctly_named([rows[path] for path in paths]), flags.out))


def _configs(paths: list[Path], overrides: dict[str, str]) -> dict[Path, ConfigDict]:
    configs = {path: load_config(path) for path in paths}
    # Every built-in row learns from the paper's OR.
    for path, config in configs.items():
        if path.parent == Path(__file__).parent:
            config.targets = "any"
    override_each(list(configs.values()), overrides)
    return configs


if __name__ == "__main__":
    cli.run(main)
