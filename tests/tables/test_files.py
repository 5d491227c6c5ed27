import pytest

from madjax.errors import InputError
from madjax.files import read_json, write_json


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
