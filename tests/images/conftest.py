from pathlib import Path

import pytest

from minikube.images.store import ImageStore
from tests.support.images import Built


@pytest.fixture(autouse=True)
def docker_config(tmp_path, monkeypatch):
    """Never the real user's."""
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return tmp_path / "config.json"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def store(cache):
    return ImageStore(cache)


@pytest.fixture
def load(store, tmp_path):
    """Load an image of these layers, and return its file tree."""

    async def load(*layers, name="test"):
        (tmp_path / "image.tar").write_bytes(Built(list(layers)).docker_archive(name))
        [image] = await store.load(tmp_path / "image.tar")
        return Path(image.layers[0])

    return load


@pytest.fixture
def leftovers(cache):
    return lambda: list(cache.glob("*/*"))
