import pytest

from tests.support.building import Builder


@pytest.fixture
def builder(tmp_path):
    (tmp_path / "context").mkdir()
    builder = Builder(tmp_path / "home", tmp_path / "context")
    builder.load_busybox()
    return builder
