import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public corpora named by MADJAX_DATA; without it the test is skipped."""
    folder = os.environ.get("MADJAX_DATA")
    if not folder:
        pytest.skip("set DATA to the folder of public corpora")
    return Path(folder).resolve()
