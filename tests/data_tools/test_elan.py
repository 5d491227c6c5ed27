import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest

from madjax.answers.layouts import code_answers, read_answers, read_layout, read_votes
from madjax.corpus.elan import reading
from madjax.corpus.elan.writing import elan_files
from madjax.corpus.utterances import read_utterances
from madjax.errors import InputError
from madjax.files import write_whole
from tests.data_tools.support import CASES, run, votes, write_blank, write_eaf, write_tone

SPOKEN = {
    "utterance_A": [(0, 2, "Hello"), (2, 4, "there"), (6, 9, "=1+1")],
    "utterance_B": [(4, 6, "はい"), (7, 7.5, "うん")],
}
BY_NAME = "--annotators=by_{annotator}"


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return write_blank(tmp_path_factory.mktemp("media") / "blank.mp4")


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


def test_how_far_an_annotator_got_is_asked_and_never_guessed(tmp_path, convert):
    def unseen(*flags):
        convert(BY_NAME, *flags)
        return {who: own.count(None) for who, own in votes(tmp_path).items()}

    spans = [(n, n + 1, "") for n in range(100)]
    marks = [(n, n + 1, "joy") for n in (3, 11, 19)]
    tiers = {"by_few": marks, "by_done": [*marks, spans[-1]], "by_one": marks[:1], "by_none": []}
    write_eaf(tmp_path / "c.eaf", {"utterance_A": spans} | tiers)
    with pytest.raises(InputError, match=r"\('c:few at 19 s of 99 s', 'c:one at 3 s of 99 s'\)"):
        unseen()
    with pytest.raises(InputError, match=r"\('c:one at 3 s .* --reached='c:one=last'"):
        unseen("--reached=few=end")
    assert unseen("--reached=end") == {"few": 0, "done": 0, "one": 0}
    flags = "--reached=c:one=last", "--reached=Few=0:40", "--reached=none=end", "--reached=end"
    assert unseen(*flags) == {"few": 60, "done": 0, "one": 96, "none": 0}
    with pytest.raises(InputError, match="--reached='d:few=last' names no ANNOTATOR"):
        unseen("--reached=end", "--reached=d:few=last")


def test_two_people_never_get_one_name(tmp_path, convert):
    source = CASES / "colliding_tiers.eaf"
    both = "--annotators=UI_F{annotator}", "--annotators=UI_M{annotator}"
    with pytest.raises(InputError, match=r"'UI_F2' and .*'UI_M2' would both be by '2'"):
        convert(*both, source=source)
    convert("--annotators=UI_{annotator}", source=source)
    assert votes(tmp_path) == {"F2": ["2", "4", "6"], "M2": ["6", "4", "5"]}
    convert(*both, "--exclude=UI_M*", source=source)
    assert votes(tmp_path) == {"2": ["2", "4", "6"]}
    convert(*both, "--merge-tiers", source=source)
    assert votes(tmp_path) == {"2": ["2|6", "4", "6|5"]}
    with pytest.raises(InputError, match="--exclude='F3' fits no chosen tier"):
        convert("--annotators=UI_{annotator}", "--exclude=F2,F3", source=source)

    for name, tier in (("c", "UI_F2"), ("d", "UI_M2")):
        write_eaf(tmp_path / f"{name}.eaf", SPOKEN | {tier: [(0, 2, name)]})
    with pytest.raises(InputError, match="would both be by '2'"):
        convert(*both)


def test_two_speakers_never_get_one_name(tmp_path, convert):
    write_eaf(tmp_path / "c.eaf", {"by_F1": [(0, 1, "")], "by_M1": [(1, 2, "")]})
    with pytest.raises(InputError, match="'by_F1' and 'by_M1' would both be the speech of '1'"):
        convert("--utterances=by_F{speaker}", "--utterances=by_M{speaker}")
    tiers = {
        f"utterance_{who}": ({"PARTICIPANT": "A"}, [(n, n + 1, "")])
        for n, who in enumerate(["A", "A-2", "B"])
    }
    write_eaf(tmp_path / "c.eaf", tiers)
    with pytest.raises(InputError, match="'utterance_A' and 'utterance_B' would both be"):
        convert()
    assert list(convert("--merge-tiers")["speaker"]) == ["A"] * 3


def test_tiers_with_one_name_merge_only_if_they_have_no_label_in_common(tmp_path, convert):
    write_eaf(tmp_path / "c.eaf", SPOKEN | {"a_x": [(0, 2, "nod")], "b_x": [(0, 2, "joy")]})
    convert("--annotators=*_{annotator}")
    assert votes(tmp_path) == {"x": ["nod|joy", "", "", "", ""]}
    write_eaf(tmp_path / "c.eaf", SPOKEN | {"a_x": [(0, 2, "nod")], "b_x": [(2, 4, "Nod")]})
    with pytest.raises(InputError, match="would both be by 'x'"):
        convert("--annotators=*_{annotator}")


def test_a_tier_of_comments_is_named_with_advice_that_works(tmp_path, convert):
    flags, source = ["--annotators=TC_{annotator}"], CASES / "comment_tier.eaf"
    with pytest.raises(InputError, match=r"tier 'TC_a': .* --separator='、'.* --exclude='TC_a'"):
        convert(*flags, source=source)
    convert(*flags, "--separator=、", source=source)
    convert(*flags, "--classes=はい,いいですね,いいですね、聞いてみたいです。", source=source)
    assert (
        len(
            read_votes(
                tmp_path / "corpus/annotations.csv", read_layout(tmp_path / "corpus")
            ).classes
        )
        == 3
    )

    remarks = [(0, 2, "she seems to hesitate"), (2, 4, "Noisy.")]
    write_eaf(tmp_path / "c.eaf", SPOKEN | {"by_x": [(0, 2, "joy")], "by_note": remarks})
    with pytest.raises(InputError, match=r"tier 'by_note': holds sentences.* --exclude='by_note'"):
        convert(BY_NAME)
    convert(BY_NAME, "--exclude=by_note")
    assert list(votes(tmp_path)) == ["x"]


def test_the_pauses_of_a_file_that_came_from_praat_are_no_items(tmp_path, convert):
    flags = "--utterances=utterance_{speaker}", "--annotators=labels_{annotator}"
    assert len(convert(*flags, source=CASES / "blank_intervals.eaf")) == 3
    assert votes(tmp_path) == {"ines": ["calm", "tense", "calm"], "olu": ["calm", "tense", "tense"]}

    spoken = {"utterance_A": [(0, 1, "Hi"), (1, 2, ""), (2, 3, "Bye")]}
    write_eaf(tmp_path / "c.eaf", spoken | {"labels_x": [(1, 2, "joy")]})
    with pytest.raises(InputError, match="may be pauses, or utterances without a transcript"):
        convert(*flags)
    assert len(convert(*flags, "--blank=utterance")) == 3
    write_eaf(tmp_path / "c.eaf", {"utterance_A": [*spoken["utterance_A"], (4, 5, "Oh")]})
    assert len(convert()) == 4


def test_a_file_may_name_its_speaker(tmp_path, convert, blank):
    for name in ("ann", "bo"):
        write_eaf(tmp_path / f"{name}.eaf", {"utterance": [(0, 1, "")], "by_x": [(0, 1, name)]})
    for flags in ([], ["--files={speaker}.eaf"]):
        assert list(convert(BY_NAME, *flags)["speaker"]) == ["ann", "bo"]

    for name, film in (("ann", "left.mp4"), ("bo", "right.mp4")):
        shutil.copy(blank, tmp_path / film)
        tiers = {"utterance": [(0, 1, "")], "by_x": [(0, 1, name)]}
        write_eaf(tmp_path / f"talk_{name}.eaf", tiers, [film])
    table = convert(BY_NAME, "--files={conversation}_{speaker}.eaf")
    assert table[["conversation", "speaker", "audio", "listener_video"]].to_numpy().tolist() == [
        ["talk", "ann", "../left.mp4", "../right.mp4"],
        ["talk", "bo", "../right.mp4", "../left.mp4"],
    ]
    assert votes(tmp_path) == {"x": ["ann", "bo"]}
    with pytest.raises(InputError, match="is named as 'c''s, and has utterances of 'A', 'B'"):
        convert("--files={speaker}.eaf", source=write_eaf(tmp_path / "c.eaf", SPOKEN))


def test_a_tier_on_another_clock_is_not_read_as_votes_for_no_label(tmp_path, convert):
    late = [(n, n + 1, "joy") for n in (8, 20, 22, 24)]
    write_eaf(tmp_path / "c.eaf", SPOKEN | {"by_x": late})
    with pytest.raises(InputError, match="tier 'by_x': 3 of its 4 labels fit no utterance"):
        convert(BY_NAME)
    convert(BY_NAME, "--drop-strays")
    assert votes(tmp_path) == {"x": ["", "", "", "joy", ""]}


def questions_of(corpus):
    """Each question's kind and votes, as aggregation and training read them."""
    layout = read_layout(corpus)
    tables = code_answers(read_answers(corpus / "annotations.csv", layout), layout)
    return {t.question.name: (t.question.kind, t.votes.chosen.tolist()) for t in tables}


def test_ratings_on_several_scales_and_labels_share_a_corpus(tmp_path, convert):
    tiers = {
        "utterance_A": [(0, 2, ""), (2.2, 2.6, ""), (6, 9, "")],
        "warmth_x": [(0, 2.41, "7"), (2.41, 2.6, "")],
        "Warmth_y": [(0, 2, "\uff15"), (2.2, 2.6, "?"), (6, 9, "2,5")],
        "nod_x": [(6, 9, "yes")],
    }
    write_eaf(tmp_path / "c.eaf", tiers)
    flags = ["--annotators={question}_{annotator}", "--kind=warmth=rating"]
    with pytest.raises(InputError, match=r"tier 'Warmth_y', row 2 \(at 2.2 s\): .* --skip='\?'"):
        convert(*flags)
    convert(*flags, "--skip=?")
    assert questions_of(tmp_path / "corpus") == {
        "nod": ("single-label", [[False], [False], [True]]),
        "warmth": ("rating", [[7], [5], [7], [2.5]]),
    }
    convert("--annotators={label}_{annotator}", "--kind=rating", "--exclude=nod*,y")
    assert questions_of(tmp_path / "corpus") == {"warmth": ("rating", [[7], [7]])}


def test_a_scale_of_words_and_an_utterance_with_two_ratings(tmp_path, convert):
    flags = BY_NAME, "--kind=rating", "--classes=low,middle,high"
    write_eaf(tmp_path / "c.eaf", SPOKEN | {"by_x": [(0, 3.1, "High"), (2.1, 4, "low")]})
    convert(*flags)
    assert questions_of(tmp_path / "corpus") == {"rating": ("rating", [[3], [1]])}
    write_eaf(tmp_path / "c.eaf", SPOKEN | {"by_x": [(0, 1, "high"), (1, 2, "low")]})
    with pytest.raises(InputError, match=r"at 0 s has several ratings \('high', 'low'\)"):
        convert(*flags)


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


def test_recordings_are_linked_with_elans_own_media_types(tmp_path):
    (tmp_path / "utterances.csv").write_text(
        "item,audio,video,listener_video,end\na,x.WAV,y.mkv,z.mov,1\nb,x.flac,y.mp4,z.mpg,1\n"
    )
    files = elan_files(tmp_path, read_utterances(tmp_path), tmp_path).values()
    links = (
        link for file in files for link in ElementTree.fromstring(file).iter("MEDIA_DESCRIPTOR")
    )
    assert [link.get("MIME_TYPE") for link in links] == [
        *("video/*", "video/quicktime", "audio/x-wav", "video/mp4", "video/mpeg", "audio/*")
    ]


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
