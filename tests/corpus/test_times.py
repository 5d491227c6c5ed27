import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from madjax.corpus.utterances import parse_seconds, read_utterances, sources
from madjax.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        *("90.5", "90,5", "9.05e1", "\uff19\uff10.5", "1:30.5", "01:30,5", "0:01:30.500000"),
        *("00:01:30,500", "90.5s", "90,5 sec", "1m30.5s", "1 min 30.5 s", "90500 ms", "PT1M30.5S"),
    ],
)
def test_times_are_read_as_people_write_them(text):
    assert parse_seconds(text, "") == 90.5


@given(st.integers(-86_400_000, 86_399_999))
def test_times_are_read_as_pandas_and_python_write_them(milliseconds):
    time = pd.Timedelta(milliseconds=milliseconds)
    for text in (str(time), str(time.to_pytimedelta()), abs(time).isoformat()):
        expected = abs(milliseconds) if text.startswith("P") else milliseconds
        assert parse_seconds(text, "") == expected / 1000


@pytest.mark.parametrize(
    "text", ["1,500", "1:75", "1:5", "00:01:30:12", "1.2.3", "s", "inf", "1,500 ms", "2020-01-01"]
)
def test_what_may_be_another_time_or_none_is_refused(text):
    with pytest.raises(InputError, match="here is"):
        parse_seconds(text, "here")


def test_other_times_of_the_table_show_that_a_comma_is_decimal(tmp_path):
    (tmp_path / "utterances.csv").write_text("item;audio;start;end\na;x.wav;0,250;1,500\n")
    assert sources(tmp_path, read_utterances(tmp_path), "audio")["a"][1:3] == (0.25, 1.5)


def test_durations_in_a_parquet_file_are_times(tmp_path):
    times = {"start": pd.to_timedelta([1.5], "s"), "end": pd.to_timedelta([90], "s")}
    pd.DataFrame({"item": "a", "audio": "x.wav", **times}).to_parquet(
        tmp_path / "utterances.parquet"
    )
    assert sources(tmp_path, read_utterances(tmp_path), "audio")["a"][1:3] == (1.5, 90)
