import pytest

from minikube.images.store import ImageStore
from tests.support.building import Builder
from tests.support.clusters import IMAGES


@pytest.fixture
async def builder(tmp_path):
    (tmp_path / "context").mkdir()
    await ImageStore(tmp_path / "home/images").load(IMAGES / "busybox.tar")
    return Builder(tmp_path / "home", tmp_path / "context")
