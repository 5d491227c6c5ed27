"""The commands, as users type them."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from tests.support import command, command_line, corpus_parts, make_corpus, refusal, tiny_flags

MAD_LM = "--config=experiments/mad_lm.py"


def test_a_killed_run_resumes_to_the_result_of_an_unbroken_one(tmp_path):
    flags = [MAD_LM, *tiny_flags(make_corpus(tmp_path / "c"), epochs=20, checkpoint_steps=7)]
    assert command("train", *flags, f"--workdir={tmp_path / 'whole'}").returncode == 0
    run = tmp_path / "broken"
    for stage in (run / "bias", run):
        with subprocess.Popen(command_line("train", *flags, f"--workdir={run}")) as process:
            while not (stage / "checkpoints" / "7").exists() and process.poll() is None:
                time.sleep(0.005)
            process.kill()
        assert not (run / "metrics.json").exists()
    assert "Resuming from step" in command("train", *flags, f"--workdir={run}").stderr
    for name in ("scores.csv", "metrics.json"):
        assert (run / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_one_and_two_devices_agree_and_a_moved_run_predicts_alike(tmp_path):
    make_corpus(tmp_path / "corpus", corpus_parts((7, 7, 7)))
    for count in "12":
        flags = ["--config=experiments/erm.py", *tiny_flags("corpus", batch_size=4)]
        result = command(
            "train", *flags, f"--workdir={count}", cwd=tmp_path, JAX_NUM_CPU_DEVICES=count
        )
        assert result.returncode == 0, result.stderr
    one, two = (json.loads((tmp_path / n / "metrics.json").read_text())["test"] for n in "12")
    assert (one["items"], one["f1"], one["map"]) == (7, two["f1"], two["map"])

    command("predict", "2", "corpus", "--out=before", cwd=tmp_path)
    (tmp_path / "2").rename(tmp_path / "moved")
    command("predict", "moved", "corpus", "--out=after", cwd=tmp_path, JAX_NUM_CPU_DEVICES="1")
    before, after = (
        pd.read_csv(tmp_path / out / "probabilities.csv", dtype={"item": str})
        for out in ("before", "after")
    )
    assert list(after["item"]) == [f"{number:03}" for number in range(21)]
    np.testing.assert_allclose(before.iloc[:, 1:], after.iloc[:, 1:], atol=1e-5)
    labels = [(tmp_path / out / "labels.csv").read_text() for out in ("before", "after")]
    assert labels[0] == labels[1]
    assert labels[0].startswith("item,labels\n000,")


def test_a_compiled_program_that_was_cut_short_is_replaced(tmp_path, monkeypatch):
    for name in ("JAX_COMPILATION_CACHE_DIR", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("MADJAX_CACHE", str(tmp_path))
    code = "from madjax import cli; cli.run(lambda: __import__('jax').numpy.sin(1.0))"
    subprocess.run([sys.executable, "-c", code], check=True)
    [entry] = tmp_path.glob("compiled/jit_sin-*")
    os.truncate(entry, 20)
    assert not subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.count(
        b"cache"
    )
    assert entry.stat().st_size > 20


def test_a_save_that_fails_names_the_path_and_the_cause(tmp_path):
    flags = ["--config=experiments/erm.py", *tiny_flags(make_corpus(tmp_path / "c"))]
    line = command_line("train", *flags, "--config.model.hidden=4096", f"--workdir={tmp_path}/r")
    small_files = ["bash", "-c", 'ulimit -f 100 && exec "$@"', "-", *line]
    # Without the cache, whose entries would be left cut short.
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    message = refusal(subprocess.run(small_files, capture_output=True, text=True, env=environment))
    assert message.endswith("r/checkpoints/6: the checkpoint could not be saved: File too large")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([MAD_LM, "--config.epoch=3"], "unknown config field 'epoch'; did you mean 'epochs'"),
        ([MAD_LM, "--config.epochs", "many"], "config.epochs must be int, not 'many'"),
        ([MAD_LM, "--config.data=nowhere"], "utterances.csv: no such file"),
        (["--config=experiments/none.py"], "no such config file"),
    ],
)
def test_bad_flags_get_one_line_and_leave_nothing(tmp_path, flags, message):
    assert message in refusal(command("train", *flags, cwd=tmp_path))
    assert not list(tmp_path.iterdir())
