import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.extraction_media import TURN, read_clip, repeat_recording, write_conversation
from madjax.corpus.elan.reading import read_document
from madjax.errors import InputError
from tests.data_tools.support import generated_clip, rows_of, run, write_eaf

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8")
TURNS = 20


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL))


def film(folder):
    """The same two people in both conversations. They swap places in the second."""
    if data := os.environ.get("MADJAX_DATA"):
        clips = [
            read_clip(Path(data, "clips", f"grid_{name}.mpg")) for name in ("bbaf2n", "swiz3n")
        ]
    else:
        clips = [generated_clip(120), generated_clip(190, mirrored=True)]
    loops = [folder / "first.mp4", folder / "second.mp4"]
    write_conversation(loops, clips, 2)
    for loop, old, new in zip(loops, "AB", "DC", strict=True):
        repeat_recording(loop, folder / f"study/talk1_{old}.mp4", 2 * TURN, TURNS // 2)
        repeat_recording(loop, folder / f"new/talk2_{new}.mp4", 2 * TURN, 2)


def test_the_tutorial_goes_from_two_videos_and_an_eaf_to_predictions(tmp_path, monkeypatch, said):
    spans = [(TURN * n + 0.6, TURN * n + 2.6) for n in range(TURNS)]
    tiers = {
        f"utterance_{who}": [(*span, "Hello") for span in spans[n::2]] for n, who in enumerate("AB")
    }
    marks = [(*span, ("nods", "共感")[n % 2]) for n, span in enumerate(spans)]
    tiers |= {"labels_one": marks, "labels_two": marks, "labels_three": marks[3:]}
    write_eaf(tmp_path / "study/talk1.eaf", tiers, ["talk1_A.mp4", "talk1_B.mp4"])
    (tmp_path / "new").mkdir()
    (tmp_path / "new/conversations.csv").write_text(blocks("csv"))
    film(tmp_path)
    monkeypatch.chdir(tmp_path)

    for line in blocks("sh").splitlines():
        module, *arguments = shlex.split(line.removeprefix("python -m madjax."))
        run(module, *arguments)

    assert "no face" not in said.text
    tiers = {
        tier.name: tier.marks for tier in read_document(Path("predictions/elan/talk2.eaf")).tiers
    }
    assert [mark.value for mark in tiers["predicted_D"]] == ["nods"] * 2
    assert [mark.value for mark in tiers["predicted_C"]] == ["共感"] * 2
    assert [mark.start // TURN for mark in tiers["utterance_C"]] == [1, 3]

    # The same conversation without its pictures.
    Path("heard").mkdir()
    table = pd.read_csv("unlabelled/utterances.csv").drop(columns=["video", "listener_video"])
    table.to_csv("heard/utterances.csv", index=False)
    run("data_tools.extract", "heard")
    with pytest.raises(InputError, match=r"has no stream 'listener_video'; .* --like"):
        run("predict", "run", "heard", "--out=masked")
    run("data_tools.extract", "heard", "--like=run")
    run("predict", "run", "heard", "--out=masked")
    assert "Stream 'video' is masked" in said.text
    assert len(rows_of(Path("masked/labels.csv"), "labels")) == 4
