import operator
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from benchmarks.extraction_media import (
    RATE,
    TURN,
    read_clip,
    repeat_recording,
    write_conversation,
    write_recording,
)
from madjax import __main__, cli
from madjax.corpus.elan.reading import read_document
from madjax.corpus.elan.textgrid import read_textgrid
from madjax.errors import InputError
from tests.data_tools.support import CASES, babble, generated_clip, rows_of, write_eaf, write_tone

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8")
TALKS = {"talk1": ("aiko", "ben"), "talk2": ("chen", "dana"), "talk3": ("eli", "femi")}
TURNS = 8


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL))


def type_in(line):
    """Runs a line in this process, and without `cli.run`'s settings for a process of its own."""
    words = shlex.split(line)
    arguments = words[words.index("madjax") :]
    with mock.patch.object(sys, "argv", arguments), mock.patch.object(cli, "run", operator.call):
        __main__.main()


def film(folder):
    """The same two people, under other names, in every conversation."""
    if data := os.environ.get("MADJAX_DATA"):
        clips = [read_clip(Path(data, "clips", f"grid_{n}.mpg")) for n in ("bbaf2n", "swiz3n")]
    else:
        clips = [generated_clip(120), generated_clip(190, mirrored=True)]
    loops = [folder / "first.mp4", folder / "second.mp4"]
    write_conversation(loops, clips, 2)
    for talk, people in TALKS.items():
        for loop, name in zip(loops, people, strict=True):
            repeat_recording(loop, folder / f"study/{talk}_{name}.mp4", 2 * TURN, TURNS // 2)
    pictures = ((n / RATE, picture) for n, picture in enumerate(clips[0].pictures * 2))
    write_recording(folder / "interview.mp4", pictures, np.tile(clips[0].sound, (1, 2)))
    for loop, name in zip(loops, ("hana", "gus"), strict=True):
        shutil.copy(loop, folder / f"new/talk4_{name}.mp4")


def rate(folder):
    """Simulated: the first speaker is warm and the second interested. Kim rates a step lower."""
    for number, (talk, people) in enumerate(TALKS.items()):
        shifts = [(TURNS * number + n) / 100 for n in range(TURNS)]
        spans = [(TURN * n + 0.5 + shift, TURN * n + 2.3 + shift) for n, shift in enumerate(shifts)]
        tiers = {
            f"utterance_{who}": [(*s, "") for s in spans[n::2]] for n, who in enumerate(people)
        }
        for scale, steps in (("warmth", (6, 3)), ("interest", (2, 6))):
            for name, bias in (("sato", 1), ("kim", -1), ("ode", 0)):
                values = (steps[n % 2] + bias * (n % 3 > 0) for n in range(TURNS))
                tiers[f"{scale}_{name}"] = [
                    (*s, str(v)) for s, v in zip(spans, values, strict=True)
                ]
        write_eaf(folder / f"study/{talk}.eaf", tiers, [f"{talk}_{name}.mp4" for name in people])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folder in which every command of the tutorial has run."""
    folder = tmp_path_factory.mktemp("my study")
    (folder / "new").mkdir()
    (folder / "new/conversations.csv").write_text(blocks("csv"))
    rate(folder)
    film(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for line in blocks("sh").splitlines():
            type_in(line)
    return folder


@pytest.fixture
def predict(study, tmp_path):
    def call(source, *flags):
        words = "predict", study / "run", source, f"--out={tmp_path / 'out'}", *flags
        type_in(cli.command_line(*words))
        return pd.read_csv(tmp_path / "out/ratings.csv")

    return call


def test_the_tutorial_gives_a_cross_validated_report_and_a_newly_rated_recording(study):
    assert (study / "agreement/report.html").is_file()
    report = (study / "run/report.html").read_text("utf-8")
    assert all(name in report for name in ("warmth", "interest", "femi"))
    held_out = pd.read_csv(study / "run/held_out/ratings.csv")
    warm = held_out["item"].str.contains("aiko|chen|eli")
    assert len(held_out) == len(TALKS) * TURNS
    assert held_out["warmth"][warm].min() > 4.5 > held_out["warmth"][~warm].max()

    rated = pd.read_csv(study / "predictions/ratings.csv")
    assert list(rated["start"] // TURN) == list(rated["end"] // TURN) == [0, 1]
    assert rated["warmth"].min() > rated["interest"].max()
    _, tiers, links, _ = read_document(study / "predictions/elan/interview.eaf")
    marks = {tier.name: tier.marks for tier in tiers}
    assert list(marks) == ["utterance", "predicted_interest", "predicted_warmth"]
    assert [(start, end, float(value)) for start, end, value in marks["predicted_warmth"]] == [
        pytest.approx(row, abs=1e-3) for row in rated[["start", "end", "warmth"]].to_numpy()
    ]
    assert links[0].path.samefile(study / "interview.mp4")
    tiers = read_document(study / "unrated/elan/talk4.eaf").tiers
    assert {tier.name: len(tier.marks) for tier in tiers} == {
        "utterance_gus": 1,
        "utterance_hana": 1,
    }


def test_a_table_of_participants_is_rated_by_speaker(study, tmp_path, predict):
    rated = predict(study / "new", "--textgrid").set_index("speaker")
    assert rated["warmth"]["hana"] > rated["warmth"]["gus"]
    tiers = read_textgrid(tmp_path / "out/textgrid/talk4.TextGrid").tiers
    assert "predicted_warmth_gus" in [tier.name for tier in tiers]
    with pytest.raises(InputError, match=r"talk4\.eaf: exists, and may hold your work"):
        predict(study / "new")


def test_a_folder_of_recordings_is_rated_with_what_each_has(study, tmp_path, predict, said):
    with pytest.raises(InputError, match=r"neither a corpus's utterances\.csv nor recordings"):
        predict(tmp_path)
    with pytest.raises(InputError, match=r"call\.mkv: has several tracks"):
        predict(CASES / "two_tracks/call.mkv")
    (tmp_path / "day 2").mkdir()
    write_recording(tmp_path / "day 2/a.wav", sound=np.pad(babble(2), 8000)[None])
    write_tone(tmp_path / "a.wav")
    assert list(predict(tmp_path)["conversation"]) == ["day 2/a"]
    assert "a: no speech was found" in said.text
    assert re.search(r"video: .* will be masked", said.text)


def test_each_hint_works_as_typed(study, tmp_path, capsys, monkeypatch):
    def hint():
        return capsys.readouterr().out.rpartition("Next: ")[2].splitlines()[0]

    monkeypatch.chdir(tmp_path)
    type_in(cli.command_line("convert", "elan", CASES / "talk.TextGrid", "it's $1; here"))
    assert shlex.split(hint())[-2:] == ["extract", "it's $1; here"]
    type_in(cli.command_line("extract", study / "corpus", "--streams=speech,video"))
    type_in(hint())
    assert list(tmp_path.glob("runs/**/metrics.json"))
    type_in(cli.command_line("extract", study / "unrated", f"--like={study / 'run'}"))
    type_in(hint())
    assert len(rows_of(study / "unrated/predictions/ratings.csv", "warmth")) == 2
