import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest

from madjax.corpus.elan import reading
from madjax.corpus.elan.writing import elan_files
from madjax.corpus.utterances import read_utterances
from madjax.errors import InputError
from madjax.files import write_whole
from tests.data_tools.support import rows_of, run, write_blank, write_eaf, write_tone

SPOKEN = {
    "utterance_A": [(0, 2, "Hello"), (2, 4, "there"), (6, 9, "=1+1")],
    "utterance_B": [(4, 6, "はい"), (7, 7.5, "うん")],
}
BY_NAME = "--annotators=by_{annotator}"


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return write_blank(tmp_path_factory.mktemp("media") / "blank.mp4")


@pytest.fixture
def convert(tmp_path):
    def call(*flags, source=tmp_path):
        shutil.rmtree(tmp_path / "corpus", ignore_errors=True)
        run("data_tools.convert", "elan", source, tmp_path / "corpus", *flags)
        return read_utterances(tmp_path / "corpus")

    return call


def votes(folder):
    """Each annotator's labels, in the order of the utterances; None where there is no row."""
    table = pd.DataFrame(rows_of(folder / "corpus/annotations.csv", "item", "annotator", "labels"))
    items = read_utterances(folder / "corpus")["item"]
    return {
        name: list(map(dict(zip(own[0], own[2], strict=True)).get, items))
        for name, own in table.groupby(1)
    }


def test_labels_join_by_overlap_of_half_the_shorter(tmp_path, convert, said):
    tiers = {
        "by_wide": [(0.5, 3, "both"), (3.1, 4.2, "second"), (6, 9, "long|LONGER")],
        "by_exact": [(0, 2.9, "first"), (7.1, 7.4, "nod"), (9.5, 10, "stray")],
        "by_blank": [(0, 1, "")],
        "by_all": [(0, 9, "all")],
        "utterance_A_comment": ({"PARENT_REF": "utterance_A"}, [("utterance_A0", "sounds sad")]),
        "by_absent": [],
        "notes": [(0, 9, "ignored")],
    }
    write_eaf(tmp_path / "c.eaf", SPOKEN | tiers)
    table = convert(BY_NAME)
    assert list(table["text"]) == ["Hello", "there", "はい", "=1+1", "うん"]
    assert list(table["split"]) == ["train", "train", "val", "test", "test"]
    assert votes(tmp_path) == {
        "wide": ["both", "both|second", "", "long|LONGER", ""],
        "exact": ["first", "", "", "", "nod"],
        "blank": [""] * 5,
        "all": ["all", "all", "all", "all", ""],
    }
    for account in ("'c.eaf, by_exact, 9.5 s'", "'absent on A and B in c'", "'notes'"):
        assert account in said.text
    convert(BY_NAME, "--unmarked=unseen")
    assert votes(tmp_path)["blank"] == ["", None, None, None, None]


def test_japanese_dependent_tiers_and_unaligned_slots(tmp_path, convert, said):
    tiers = {
        "節": [(0, 6, ""), ("lost", "too", "")],
        "発話\uff3f左": (
            {"PARENT_REF": "節", "PARTICIPANT": "田中"},
            [(0, "x", "あ"), ("x", "y", "い"), ("y", 6, "う")],
        ),
        "発話_右": [(0, 6, "ええ"), ("no", "time", "?")],
        "評価_佐藤": ({"PARENT_REF": "訳"}, [("訳0", "喜び"), ("訳0", "驚き、共感")]),
        "訳": ({"PARENT_REF": "発話\uff3f左"}, [("発話\uff3f左1", "i")]),
    }
    write_eaf(tmp_path / "会話.eaf", tiers)
    table = convert(
        "--utterances=発話_{speaker}", "--annotators=評価_{annotator}", "--separator=、"
    )
    assert table[["speaker", "start", "end"]].to_numpy().tolist() == [
        ["田中", "0.000", "2.000"],
        ["右", "0.000", "6.000"],
        ["田中", "2.000", "4.000"],
        ["田中", "4.000", "6.000"],
    ]
    assert votes(tmp_path) == {"佐藤": ["", None, "喜び|驚き|共感", ""]}
    assert "tier '発話_右', as they have no time: 1" in said.text


def test_a_tier_per_speaker_and_label(tmp_path, convert):
    tiers = {
        "x_B_nod": [(6, 9, "x")],
        "x_A_nod": [],
        "x_A_joy": [(0, 2, "0"), (2, 4, "Yes")],
        "x_A_anger": [(0, 2, "0"), (2, 4, "0")],
        "y_A_joy": [(0, 2, "1")],
        "y_B_joy": [],
        "x_A_mood": [(0, 2, "good"), (2, 4, "bad")],
    }
    write_eaf(tmp_path / "c.eaf", SPOKEN | tiers)
    convert("--annotators={annotator}_{speaker}_{label}")
    assert votes(tmp_path) == {
        "x": ["mood=good", "joy|mood=bad", "", "", "nod"],
        "y": ["joy", "", None, "", None],
    }
    with pytest.raises(InputError, match="cannot tell who made tier 'x_B_nod'"):
        convert("--annotators=x_{speaker}_{label}")
    with pytest.raises(InputError, match="is about 'nod', who is none of the speakers"):
        convert("--annotators={annotator}_{label}_{speaker}")


def test_an_annotator_who_stopped_casts_no_later_votes(tmp_path, convert, said):
    spans = [(n, n + 1, "") for n in range(20)]
    marks = [(n, n + 1, "joy") for n in (0, 1, 3, 4)]
    tiers = {"by_stopped": marks, "by_done": [*marks, spans[-1]], "by_rare": marks[:1]}
    write_eaf(tmp_path / "c.eaf", {"utterance_A": spans} | tiers)
    convert(BY_NAME)
    assert {who: own.count(None) for who, own in votes(tmp_path).items()} == {
        "stopped": 15,
        "done": 0,
        "rare": 0,
    }
    assert "seem to stop: 'stopped on A in c, 5 s'" in said.text
    assert "second half (see --unmarked): 'rare on A in c'" in said.text
    assert "'stopped: 4 of 5', 'done: 4 of 20', 'rare: 1 of 20'" in said.text


def test_elans_annotator_field_counts_only_where_it_tells_tiers_apart(tmp_path, convert):
    for fields, expected in ((("ann", "bo"), ["ann", "bo"]), (("ann", "ann"), ["r0", "r1"])):
        tiers = {f"r{n}": ({"ANNOTATOR": who}, [(0, 2, "joy")]) for n, who in enumerate(fields)}
        write_eaf(tmp_path / "c.eaf", SPOKEN | tiers)
        convert("--annotators=r*")
        assert list(votes(tmp_path)) == expected


def test_a_file_per_annotator_is_one_conversation(tmp_path, convert, blank):
    shutil.copy(blank, tmp_path / "A.mp4")
    for name, label in (("ann", "joy"), ("bo", "sad")):
        write_eaf(tmp_path / f"c_1_{name}.eaf", SPOKEN | {"labels": [(0, 2, label)]}, ["A.mp4"])
    (tmp_path / "._c_1_ann.eaf").write_bytes(b"\0")
    with pytest.raises(InputError, match=r"both annotate \.\./A\.mp4; .* --files="):
        convert("--annotators=labels")
    table = convert("--annotators=labels", "--files={conversation}_{annotator}.eaf")
    assert list(table["conversation"]) == ["c_1"] * 5
    assert votes(tmp_path) == {"ann": ["joy", "", "", "", ""], "bo": ["sad", "", "", "", ""]}


def test_recordings_are_found_as_elan_finds_them_and_keep_their_origins(tmp_path, convert, blank):
    (tmp_path / "my films").mkdir()
    a, b = (shutil.copy(blank, tmp_path / f"my films/camera {name}.mp4") for name in "ab")
    write_tone(tmp_path / "my films/b.wav", seconds=8)
    links = [
        {"MEDIA_URL": a.as_uri(), "TIME_ORIGIN": 500},
        {"MEDIA_URL": f"file://server/{b.name}", "RELATIVE_MEDIA_URL": f"../my films/{b.name}"},
        {"MEDIA_URL": f"file://{tmp_path}/my films/b.wav"},
        "lost.wav",
    ]
    table = convert(source=write_eaf(tmp_path / "elan/c.eaf", SPOKEN, links))
    columns = ["audio", "audio_offset", "video", "listener_video", "listener_video_offset"]
    assert table[columns].replace(r"^\.\./my films/", "", regex=True).to_numpy().tolist()[1:3] == [
        [a.name, "0.5", a.name, b.name, ""],
        ["b.wav", "", b.name, a.name, "0.5"],
    ]
    assert not (tmp_path / "corpus/annotations.csv").exists()


def test_copied_features_spare_a_new_corpus_the_old_utterances(
    tmp_path, convert, blank, small_whisper, said
):
    for name in ("one", "two"):
        shutil.copy(blank, tmp_path / f"{name}.mp4")
    write_eaf(tmp_path / "one.eaf", SPOKEN, ["one.mp4"])
    convert()
    run(
        "data_tools.extract",
        tmp_path / "corpus",
        "--streams=speech",
        f"--config.speech.encoder={small_whisper}",
    )
    write_eaf(tmp_path / "two.eaf", {"utterance_A": [(0, 1, "")]}, ["two.mp4"])
    run("data_tools.convert", "elan", tmp_path, tmp_path / "grown")
    shutil.copytree(tmp_path / "corpus/features", tmp_path / "grown/features")
    run("data_tools.extract", tmp_path / "grown", "--streams=speech")
    assert "1 utterances encoded, 5 up to date" in said.text


def test_a_table_says_who_is_where_when_names_do_not(tmp_path, convert, blank, said):
    for name in ("1.mp4", "2.mp4"):
        shutil.copy(blank, tmp_path / name)
    write_eaf(tmp_path / "c.eaf", SPOKEN, ["1.mp4", {"MEDIA_URL": "2.mp4", "TIME_ORIGIN": 250}])
    with pytest.raises(InputError, match=r"cannot tell who of 'A', 'B' is in which of '1\.mp4'"):
        convert()
    (tmp_path / "who.csv").write_text(
        "conversation,speaker,tier,video,side\nc,p7,A,2.mp4,left\nc,p9,utterance_B,2.mp4,right\n"
    )
    table = convert(f"--recordings={tmp_path / 'who.csv'}")
    columns = ["speaker", "video_offset", "video_side", "listener_video_side"]
    assert table[columns].to_numpy().tolist()[1:3] == [
        ["p7", "0.25", "1", "2"],
        ["p9", "0.25", "2", "1"],
    ]
    write_eaf(tmp_path / "c.eaf", SPOKEN, ["1.mp4"])
    assert "video" not in convert()
    assert "'1.mp4' is left out as video" in said.text


def test_numbered_files_are_neither_taken_for_speakers_nor_mixed_up(tmp_path, convert, blank):
    for name in ("left/take1.mp4", "right/take1.mp4"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(blank, tmp_path / name)
    tiers = {"utterance_1": [(0, 1, "")], "utterance_2": [(1, 2, "")]}
    links = [{"MEDIA_URL": "left/take1.mp4"}, {"MEDIA_URL": "right/take1.mp4", "TIME_ORIGIN": 90}]
    write_eaf(tmp_path / "c.eaf", tiers, links[:1])
    assert "video" not in convert()
    write_eaf(tmp_path / "c.eaf", tiers, links)
    table = tmp_path / "who.csv"
    table.write_text("conversation,speaker,video\nc,1,left/take1.mp4\nc,2,right/take1.mp4\n")
    assert list(convert(f"--recordings={table}")["video_offset"]) == ["", "0.09"]
    (tmp_path / "c.eaf").rename(tmp_path / "c_ann.eaf")
    write_eaf(tmp_path / "c_copy.eaf", tiers, [links[0], links[1] | {"TIME_ORIGIN": 0}])
    with pytest.raises(InputError, match=r"c_copy\.eaf: gives 'take1\.mp4' another time origin"):
        convert(f"--recordings={table}", "--files={conversation}_*.eaf")


def test_predicted_tiers_are_added_to_a_copy_of_the_users_file(tmp_path, convert, blank):
    shutil.copy(blank, tmp_path / "A.mp4")
    tiers = {"words": ({"PARENT_REF": "utterance_A"}, [(0, "x", "a"), ("x", 2, "b")])}
    tiers |= {"by_x": [(0, 2, "joy")], "predicted_A": [(0, 1, "mine")]}
    source = write_eaf(tmp_path / "c.eaf", SPOKEN | tiers, ["A.mp4"])
    before, table = source.read_bytes(), convert(BY_NAME)
    labels = pd.Series(["<a>|喜び", "", "b\x0b", "c", "d"], table["item"])
    ((path, content),) = elan_files(tmp_path / "corpus", table, tmp_path / "out", labels).items()
    write_whole(path, content)

    assert source.read_bytes() == before
    original, (_, written, links, _) = reading.read_document(source), reading.read_document(path)
    assert written[:5] == original.tiers
    assert [(tier.name, tier.marks) for tier in written[5:]] == [
        ("predicted_A-2", [(0, 2, "<a>|喜び"), (2, 4, ""), (6, 9, "c")]),
        ("predicted_B", [(4, 6, "b\ufffd"), (7, 7.5, "d")]),
    ]
    assert links[0].path.samefile(tmp_path / "A.mp4")
    root = ElementTree.fromstring(content)
    assert [e.tag for e in root] == [
        "HEADER",
        "TIME_ORDER",
        *["TIER"] * 7,
        *["LINGUISTIC_TYPE"] * 2,
    ]
    assert root.find("HEADER/*").get("RELATIVE_MEDIA_URL") == "../A.mp4"
    ids = [value for e in root.iter() for name, value in e.items() if name.endswith("_ID")]
    assert len(set(ids)) == len(ids)
    with pytest.raises(InputError, match=r"c\.eaf: exists"):
        elan_files(tmp_path / "corpus", table, tmp_path, labels)
    convert("--annotators=*", source=path)  # A model's labels are nobody's votes.
    assert list(votes(tmp_path)) == ["by_x", "predicted_A", "words"]


def test_overlapping_utterances_of_a_speaker_get_a_second_tier(tmp_path):
    (tmp_path / "utterances.csv").write_text("item,audio,start,end\na,x.wav,0,2\nb,x.wav,1,3\n")
    ((path, content),) = elan_files(tmp_path, read_utterances(tmp_path), tmp_path).items()
    write_whole(path, content)
    tiers = {tier.name: tier.marks for tier in reading.read_document(path).tiers}
    assert tiers == {"utterance": [(0, 2, "")], "utterance-2": [(1, 3, "")]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</ANNOTATION_DOCUMENT>", "", "cannot be read as XML"),
        ("UTF-8", "Shift_JIS", "cannot be read as XML"),
        ("?>", '?><!DOCTYPE a [<!ENTITY x "y">]>', "declares XML entities"),
        ("Hello", "<a>" * 10_000, "nest deeper than the limit of 20"),
        ("Hello", "x" * 100_001, "bytes, and the limit is 100,000"),
        ("ANNOTATION_DOCUMENT", "html", "is not an ELAN annotation file"),
        ("milliseconds", "PAL-frames", "counts time in PAL-frames"),
        ('_ID="ts2"', '_ID="other"', "damaged: it lacks 'ts2'"),
        ('"2000"', '"soon"', "damaged: .*'soon'"),
        ('"utterance_B"', '"utterance_A"', "two tiers have one name"),
        ('"utterance_B"', '"B" PARENT_REF="B"', "damaged: .*cycle"),
        ('"utterance_', '"speech_', r"no tier fits --utterances=.*; it has 'speech_A', 'speech_B'"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_files_are_refused_by_name(tmp_path, convert, monkeypatch, old, new, message):
    monkeypatch.setattr(reading, "MOST_BYTES", 100_000)
    path = write_eaf(tmp_path / "c.eaf", SPOKEN)
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=rf"c\.eaf: .*{message}"):
        convert()
