import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    if "HYBRIDSEARCH_DATA" not in os.environ:
        pytest.skip("HYBRIDSEARCH_DATA does not name the reference data")
    return Path(os.environ["HYBRIDSEARCH_DATA"]).resolve()
