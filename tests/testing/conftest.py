import pytest


@pytest.fixture
def home(new_cluster, monkeypatch):
    """A user's MKUBE_HOME, where their own cluster may run."""
    own = new_cluster(up=False)
    monkeypatch.setenv("MKUBE_HOME", str(own.home))
    return own
