"""Each fault ends in the result of an unbroken sweep, or in a clear error."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from madjax.errors import InputError
from madjax.learners.transformer import logs
from madjax.runs.inputs import load_corpus
from madjax.runs.predictor import predict
from madjax.runs.sweep import sweep
from madjax.runs.trainer import train
from tests.support import corpus_parts, make_corpus, tiny

RESULTS = ("scores.csv", "metrics.json", "model.json")


def config(corpus):
    return tiny("mad_lm", corpus, checkpoint_steps=4)


def swept(corpus, folder):
    """The one run's folder."""
    return sweep(load_corpus(config(corpus)), [config(corpus)], 1, Path(folder))[0].runs[0]


def results(run):
    return [(run / name).read_bytes() for name in RESULTS]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def whole(tmp_path_factory, corpus):
    return swept(corpus, tmp_path_factory.mktemp("whole"))


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole.parents[1], tmp_path / "sweep") / "runs" / whole.name


def test_a_sweep_killed_at_any_moment_resumes_and_a_live_one_keeps_others_out(
    corpus, whole, tmp_path
):
    """A stopped process's files are those that a kill would leave, so one process is enough."""
    rng, live, kills, refusals = np.random.default_rng(0), tmp_path / "live", {}, 0
    code = f"from tests.runs.test_faults import swept; swept({str(corpus)!r}, {str(live)!r})"
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2]) as process:
        try:
            while not (live / "runs" / whole.name / "metrics.json").exists():
                time.sleep(rng.uniform(0, 0.02))
                os.kill(process.pid, signal.SIGSTOP)
                assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
                files = tuple(sorted(live.rglob("*")))
                if files and files not in kills:
                    kills[files] = shutil.copytree(live, tmp_path / str(len(kills)))
                if not refusals and any(path.name == "checkpoints" for path in files):
                    with pytest.raises(InputError, match="another madjax process is writing here"):
                        swept(corpus, live)
                    refusals += 1
                os.kill(process.pid, signal.SIGCONT)
        finally:
            process.kill()
    assert refusals == 1 and len(kills) >= 6
    for folder in [live, *rng.permutation(list(kills.values()))[:10]]:
        assert results(swept(corpus, folder)) == results(whole)


def disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_disk_that_fills_at_each_file_in_turn_leaves_a_run_that_resumes(
    corpus, whole, tmp_path, monkeypatch
):
    """Checkpoints are written outside Python, so test_commands.py fills the disk under them."""
    named = set()

    def replace(partial, path, real=Path.replace):
        if path.name not in named:
            named.add(path.name)
            disk_full()
        return real(partial, path)

    monkeypatch.setattr(Path, "replace", replace)
    while True:
        try:
            run = swept(corpus, tmp_path)
            break
        except OSError:
            assert not list(tmp_path.rglob("metrics.json"))
    assert {*RESULTS, "run.json", "logits.npz", "model.npz"} <= named
    assert results(run) == results(whole)


def test_a_disk_that_fills_under_the_logs_stops_the_run(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(logs.RecordWriter, "write", disk_full)
    with pytest.raises(OSError, match=r"No space left on device: .*logs/events"):
        swept(corpus, tmp_path)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    # In a text file, one that changes a digit and leaves valid JSON.
    content[content.rindex(b"0.") + 3 if path.suffix == ".json" else len(content) // 2] ^= 1
    path.write_bytes(content)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("name", ["model.npz", "model.json"])
@pytest.mark.parametrize("damage", [flip_a_bit, cut_short])
def test_a_damaged_model_is_refused_and_then_made_again(corpus, whole, copy, name, damage):
    damage(copy / name)
    with pytest.raises(InputError, match="damaged"):
        predict(copy, corpus)
    assert results(swept(corpus, copy.parents[1])) == results(whole)


def test_damage_to_every_stored_array_at_once_is_mended(corpus, whole, copy, caplog):
    folder = copy.parents[1]
    for checkpoint in folder.glob("**/checkpoints/6"):
        for path in checkpoint.glob("**/d/*"):
            flip_a_bit(path)
    for path in (copy / "evaluation.npz", *folder.rglob("logits.npz")):
        cut_short(path)
    with caplog.at_level("INFO", "madjax"):
        assert results(swept(corpus, folder)) == results(whole)
    assert caplog.text.count("Resuming from step 4") == 2


def test_changed_annotations_never_continue_a_half_finished_run(whole, copy, tmp_path):
    (copy / "metrics.json").unlink()
    shutil.rmtree(copy / "checkpoints" / "6")
    parts = corpus_parts()
    parts[1].loc[0, "labels"] = "odd"
    changed = make_corpus(tmp_path / "changed", parts)
    with pytest.raises(InputError, match="its corpus had other labels"):
        train(config(changed), copy)
    beside = swept(changed, copy.parents[1])
    assert beside != copy and (copy / "checkpoints" / "4").is_dir()
    assert results(beside) == results(swept(changed, tmp_path / "fresh")) != results(whole)
