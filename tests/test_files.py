from itertools import permutations
from pathlib import Path

import pytest

from madjax.errors import InputError
from madjax.files import read_json, write_json, write_results


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_version_up_to_ours_is_read(tmp_path, version):
    write_json(tmp_path / "run.json", {"format_version": version})
    assert read_json(tmp_path / "run.json", 2) == {"format_version": version}


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (3, "version 3, and this madjax reads up to version 2; upgrade"),
        (0, "damaged"),
        ("1", "damaged"),
        (None, "damaged"),
    ],
)
def test_other_format_versions_are_refused(tmp_path, version, message):
    write_json(tmp_path / "run.json", {"format_version": version})
    with pytest.raises(InputError, match=message):
        read_json(tmp_path / "run.json", 2)


def write(folder, command, *names):
    write_results(folder, command, dict.fromkeys(names, lambda path: path.write_text(command)))


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(("first", "second"), permutations(["aggregate", "predict"]))
def test_one_command_never_replaces_anothers_results(tmp_path, first, second, listed):
    names = {"predict": ["labels.csv", "probabilities.csv"]}
    names["aggregate"] = [*names["predict"], "shares.csv", "annotators.csv", "agreement.csv"]
    names["aggregate"] += ["review.csv", "report.html"]
    write(tmp_path, first, *names[first])
    if not listed:
        (tmp_path / ".madjax.json").unlink()
    with pytest.raises(InputError, match=f"labels.csv: is from {first}"):
        write(tmp_path, second, *names[second])
    assert (tmp_path / "labels.csv").read_text() == first
    write(tmp_path, first, *names[first])


def test_stale_results_go_and_the_users_files_stay(tmp_path):
    (tmp_path / "ratings.csv").write_text("mine")
    write(tmp_path, "predict", "labels.csv", "probabilities.csv")
    with pytest.raises(InputError, match=r"ratings\.csv: the results would overwrite it"):
        write(tmp_path, "predict", "ratings.csv")
    write(tmp_path, "predict", "labels.csv")
    assert {path.name for path in tmp_path.glob("*.csv")} == {"labels.csv", "ratings.csv"}


@pytest.mark.parametrize("address", ["gs://bucket/run", "s3://bucket", "hf://datasets/a/b"])
def test_an_address_is_never_taken_for_a_folder(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for attempt in (lambda p: write(p, "predict", "a"), lambda p: write_json(p / "a", {})):
        with pytest.raises(InputError, match=f"{address}: madjax writes to local"):
            attempt(Path(address))
    assert not list(tmp_path.iterdir())
