import os
from pathlib import Path

import pytest
from hypothesis import settings

# Set before JAX is imported. Two devices, so that every test exercises the mesh.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
# Commands that tests start share compilations, and stay out of the user's cache.
_CACHE = Path(__file__).parent.parent / ".pytest_cache" / "madjax"
os.environ["MADJAX_CACHE"] = str(_CACHE)
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(_CACHE / "compiled")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public corpora named by MADJAX_DATA; without it the test is skipped."""
    folder = os.environ.get("MADJAX_DATA")
    if not folder:
        pytest.skip("set DATA to the folder of public corpora")
    return Path(folder).resolve()
