import sys

import pytest
from verify_support import WarmPython


@pytest.fixture(scope="session")
def verify():
    with WarmPython(sys.executable) as warm:
        yield warm


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
