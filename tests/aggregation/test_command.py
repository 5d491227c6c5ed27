import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from madjax import aggregate as command
from madjax.aggregation import METHODS, aggregate
from madjax.answers.labels import join_labels
from madjax.errors import InputError
from madjax.tables import read_table, write_table
from tests.aggregation.simulated import frame_of


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on files given as text, and returns a reader of its tables."""
    monkeypatch.chdir(tmp_path)

    def run(flags, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["aggregate", "--out=out", *flags.split()])
        command.main()
        return lambda name: read_table(tmp_path / "out" / f"{name}.csv", [])

    return run


def test_ids_and_labels_come_back_exactly(run):
    votes = "item,annotator,labels\n007,NA,None\n7,NA,=1+1\n9007199254740993,NA,喜び\n"
    read = run("votes.csv --method=vote", votes=votes)
    assert read("labels").to_numpy().tolist() == [row.split(",")[::2] for row in votes.split()[1:]]
    assert read("annotators")[["annotator", "votes"]].to_numpy().tolist() == [["NA", "3"]]
    assert list(read("probabilities")) == list(read("shares")) == ["item", "=1+1", "none", "喜び"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_awkward_names_stay_text_and_our_labels_serve_as_gold(run, tmp_path, suffix):
    names = sorted(["<script>", "=1+1", "../x", "a_b%", "喜び", "-abc", "item", 'a, "b"', "'=a"])
    items = [name.replace("item", "item 1") for name in names]  # or it would be a second header
    frame = pd.DataFrame({"item": items, "annotator": names, "labels": names})
    save = {"csv": write_table, "parquet": lambda path, frame: frame.to_parquet(path)}.get(
        suffix, lambda path, frame: frame.to_json(path, orient="records", lines=True)
    )
    save(tmp_path / f"votes.{suffix}", frame)
    read = run(f"votes.{suffix} --method=vote")
    assert read("labels").to_numpy().tolist() == frame[["item", "labels"]].to_numpy().tolist()
    assert set(read("shares")) == {*names, "item (2)"}
    assert list(read("annotators")["annotator"]) == names
    assert "-abc" in set(pd.read_csv(tmp_path / "out/labels.csv")["item"])
    (tmp_path / "out/labels.csv").rename("gold.csv")
    read = run(f"votes.{suffix} --method=vote --gold=gold.csv")
    assert set(read("review")["status"]) == {"gold"} and len(read("agreement")) == len(names) + 1


def test_flags_add_to_a_corpus_layout(run, tmp_path):
    (tmp_path / "layout.toml").write_text('item = "clip"\nrules = ["low=s<2"]')
    votes = "clip,by,s\nu,a,1\nu,b,?\nv,a,5\n"
    read = run(". --method=vote --annotator=by --skip=?", annotations=votes)
    assert read("labels").to_numpy().tolist() == [["u", "low"], ["v", ""]]
    read = run(". --method=vote --annotator=by --skip=? --rule=s>=5")
    assert list(read("labels")["labels"]) == ["", "s>=5"]


def test_named_columns_separator_and_gold_in_standard_columns(run):
    read = run(
        "votes.csv --method=any --item=HIT --annotator=Worker --labels=Answer --separator=; "
        "--classes=b,a --gold=gold.csv",
        votes="HIT,Worker,Answer\nu,w,a;b\nv,w,a\n",
        gold="item,labels\nv,b\n",
    )
    assert read("labels")["labels"].tolist() == ["b|a", "b"]


def test_a_wide_table_with_an_idle_annotator_and_an_unseen_item(run):
    read = run("votes.csv --wide --method=vote", votes="item,a,b,idle\nu,joy,joy,\nv,,,\nw,,sad,\n")
    assert read("labels").to_numpy().tolist() == [["u", "joy"], ["w", "sad"]]
    assert read("annotators")["votes"].tolist() == ["1", "2", "0"]
    assert read("review").iloc[0][["item", "status"]].tolist() == ["v", "unlabelled"]


def test_an_input_is_never_overwritten(run, tmp_path):
    votes = "item,annotator,labels\nu,a,joy\n"
    with pytest.raises(InputError, match="would overwrite"):
        run("labels.csv --out=.", labels=votes)
    with pytest.raises(InputError, match="a folder is needed"):
        run("labels.csv --out=labels.csv")
    assert (tmp_path / "labels.csv").read_text() == votes


@pytest.mark.parametrize("where", ["column", "corpus", "flag", "nowhere"])
def test_speakers_are_found(run, tmp_path, where):
    votes, speakers = "item,annotator,labels\nu,a,joy\n", "item,speaker\nu,Mei\n"
    flags, files = {
        "column": ("votes.csv", {"votes": "item,annotator,labels,speaker\nu,a,joy,Mei\n"}),
        "corpus": (".", {"annotations": votes, "utterances": speakers}),
        "flag": ("votes.csv --speakers=who.csv", {"votes": votes, "who": speakers}),
        "nowhere": ("votes.csv", {"votes": votes}),
    }[where]
    run(f"{flags} --method=vote", **files)
    assert ("Mei" in (tmp_path / "out/report.html").read_text()) == (where != "nowhere")


def test_only_empty_votes_still_give_a_report(run):
    read = run("votes.csv", votes="item,annotator,labels\nu,a,\nv,b,\n")
    assert read("labels").to_numpy().tolist() == [["u", ""], ["v", ""]]


def test_help_names_every_method(run, capsys):
    with pytest.raises(SystemExit):
        run("--help")
    assert set(METHODS) <= set(re.findall(r"\w+", capsys.readouterr().out))


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_200000_items_by_20000_annotators_fit_in_a_gigabyte(tmp_path):
    random = np.random.default_rng(0)
    item = np.repeat(np.arange(200_000), 3)
    chosen = (random.random((200_000, 8)) < 0.2)[item] ^ (random.random((600_000, 8)) < 0.05)
    votes = {"item": item, "annotator": random.integers(20_000, size=600_000)}
    pd.DataFrame(votes | {"labels": join_labels(chosen, "abcdefgh")}).to_csv(tmp_path / "votes.csv")
    code = "from madjax import aggregate, cli; cli.run(aggregate.main); "
    code += "print(open('/proc/self/status').read())"
    flags = [tmp_path / "votes.csv", f"--out={tmp_path}"]
    status = subprocess.check_output([sys.executable, "-c", code, *flags], text=True)
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < 1e9
    assert len(pd.read_csv(tmp_path / "labels.csv")) == 200_000


def test_only_earlier_results_are_replaced(run, tmp_path):
    own = tmp_path / "out" / "annotators.csv"
    own.parent.mkdir()
    own.write_text("annotator,age")
    with pytest.raises(InputError, match=r"annotators\.csv: the results would overwrite it"):
        run("votes.csv --method=vote", votes="item,annotator,labels\nu,a,x")
    own.unlink()
    run("votes.csv --method=vote")
    read = run("votes.csv --method=vote --wide", votes="Item,A1B,Speaker\nu,y,s")
    assert list(read("annotators")["annotator"]) == ["A1B"]


def test_one_double_tick_leaves_data_single_label():
    votes = [(f"i{n}", who, "xyz"[k]) for n in range(50) for k, who in enumerate("abc")]
    result = aggregate(frame_of(*votes, ("i7", "d", "x|y")), "vote")
    assert result.kind == "single-label" and set(result.labels) == {"x"}
    assert "a vote for each: 1, on 'i7'" in str(result)
