import pandas as pd
import pytest

from madjax.corpus.elan.textgrid import read_textgrid, textgrid_files
from madjax.corpus.utterances import read_utterances
from madjax.errors import InputError
from madjax.files import write_whole
from tests.data_tools.support import CASES, votes, write_eaf, write_tone

BY_NAME = "--annotators=labels_{annotator}"
SAID = 'Grüße, "item [1]"\nはい! 7'
TIERS = {
    "utterance_A": [(-0.5, 1e-05, ""), (1e-05, 1, SAID), (1, 2, ""), (2, 3, "Bye")],
    "labels_x": [(-0.5, 0.2, ""), (0.2, 0.9, "calm"), (0.9, 3, "")],
    "labels_y": [(2.5, "tense")],
}


def long_form(tiers):
    """As Praat's manual lays it out."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = -0.5", "xmax = 3"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, entries) in enumerate(tiers.items(), 1):
        kind, word, keys = ("IntervalTier", "intervals", ("xmin", "xmax", "text"))
        if len(entries[0]) == 2:
            kind, word, keys = ("TextTier", "points", ("number", "mark"))
        lines += [f"    item [{number}]:", f'class = "{kind}"', f'name = "{name}"']
        lines += ["xmin = -0.5", "xmax = 3", f"{word}: size = {len(entries)}"]
        for place, (*times, text) in enumerate(entries, 1):
            values = [*times, '"' + text.replace('"', '""') + '"']
            lines += [f"{word} [{place}]:", *map("{} = {}".format, keys, values, strict=True)]
    return " \n".join(lines)


def test_the_short_form_is_read(tmp_path, convert):
    table = convert(BY_NAME, source=CASES / "talk.TextGrid")
    assert list(table.loc[:, "speaker":"text"].iloc[0]) == [
        "A",
        "talk",
        "0.000",
        "2.000",
        "good morning",
    ]
    assert votes(tmp_path) == {"ines": ["calm"]}


@pytest.mark.parametrize(
    ("encoding", "mark", "newline"),
    [("utf-8", "", "\n"), ("utf-8", "\ufeff", "\r\n"), ("utf-16-be", "\ufeff", "\n")],
)
def test_the_long_form_is_read_with_its_points_and_recording(
    tmp_path, convert, encoding, mark, newline
):
    text = long_form(TIERS).replace("<exists>", '<exists> ! 2 of "these"')
    (tmp_path / "c.textgrid").write_text(mark + text, encoding, newline=newline)
    (tmp_path / "sound").mkdir()
    write_tone(tmp_path / "sound/C.wav", seconds=3)
    table = convert(BY_NAME)
    assert table[["start", "text", "audio"]].to_numpy().tolist() == [
        ["0.000", SAID, "../sound/C.wav"],
        ["2.000", "Bye", "../sound/C.wav"],
    ]
    assert votes(tmp_path) == {"x": ["calm", ""], "y": ["", "tense"]}


def test_a_file_that_is_cut_short_anywhere_is_refused(tmp_path):
    text, path = long_form(TIERS), tmp_path / "c.TextGrid"
    for length in range(0, len(text), 3):
        path.write_text(text[:length], "utf-8")
        with pytest.raises(InputError, match=r"c\.TextGrid: (damaged or cut short|is no TextGrid)"):
            read_textgrid(path)
    path.write_bytes(b"ooBinaryFile\x08TextGrid" + bytes(8))
    with pytest.raises(InputError, match="Save as text file"):
        read_textgrid(path)


def test_praats_own_detector_and_bare_boundaries(tmp_path, convert):
    path = tmp_path / "c.TextGrid"
    path.write_text(long_form({"utterance": [(0, 1, "silent"), (1, 3, "sounding")]}))
    table = convert()
    assert (list(table["start"]), "text" in table) == (["1.000"], False)
    path.write_text(long_form({"utterance": [(0, 1, ""), (1, 3, "")]}))
    with pytest.raises(InputError, match="give --blank=pause or --blank=utterance"):
        convert()
    assert len(convert("--blank=utterance")) == 2


def test_exports_and_alignments_beside_eaf_files_are_not_read(tmp_path, convert, said):
    write_eaf(tmp_path / "c.eaf", {"utterance_A": [(0, 1, "Hi")]})
    for name, tier in (("c", "utterance_A"), ("d", "utterance_A"), ("aligned", "words")):
        (tmp_path / f"{name}.TextGrid").write_text(long_form({tier: [(0, 3, "Bye")]}))
    assert list(convert()["text"]) == ["Hi", "Bye"]
    assert "Files that were not read: 'aligned.TextGrid', 'c.TextGrid'" in said.text


def test_predictions_join_a_copy_of_the_users_tiers_and_are_no_votes(tmp_path, convert):
    source = tmp_path / "c.TextGrid"
    source.write_text(long_form(TIERS), "utf-8")
    table = convert(BY_NAME)
    labels = pd.Series(['"喜び"', ""], table["item"])
    ratings = pd.DataFrame({"TS": [4.12345, 6], "TS_low": 1, "TS_high": 7}, table["item"])
    files = textgrid_files(tmp_path / "corpus", table, tmp_path / "out", labels, ratings)
    write_whole(*files.popitem())
    *own, chosen, rated = read_textgrid(tmp_path / "out/c.TextGrid").tiers
    assert own == read_textgrid(source).tiers
    assert (chosen.name, rated.name) == ("predicted_A", "predicted_TS_A")
    assert [mark.value for mark in chosen.marks] == ["", '"喜び"', "", ""]
    assert rated.marks == [(-0.5, 0, ""), (0, 1, "4.123"), (1, 2, ""), (2, 3, "6")]
    convert("--annotators=*", source=tmp_path / "out")
    assert list(votes(tmp_path)) == ["labels_x", "labels_y"]


def test_a_new_textgrid_must_fit_a_recording(tmp_path):
    (tmp_path / "utterances.csv").write_text("item,audio,audio_offset,end\na,x.wav,2,1\n")
    with pytest.raises(InputError, match="would fit none of its recordings"):
        textgrid_files(tmp_path, read_utterances(tmp_path), tmp_path)
