import pytest
from cli_support import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
