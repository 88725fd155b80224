from pathlib import Path

import pytest

from minikube.images.store import ImageStore
from minikube.images.transport import tls_context
from tests.support.images import Built


@pytest.fixture(autouse=True)
def docker_config(tmp_path, monkeypatch):
    """Never the real user's."""
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return tmp_path / "config.json"


@pytest.fixture(autouse=True)
def own_network_settings(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    yield
    tls_context.cache_clear()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def store(cache):
    return ImageStore(cache)


@pytest.fixture
def load(store, tmp_path):
    """Load an image of these layers, and return its top tree."""

    async def load(*layers, name="test"):
        (tmp_path / "image.tar").write_bytes(Built(list(layers)).docker_archive(name))
        [image] = await store.load(tmp_path / "image.tar")
        return Path(image.layers[-1])

    return load


@pytest.fixture
def leftovers(cache):
    return lambda: list(cache.glob("*/*"))
