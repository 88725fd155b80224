import pytest

from tests.support.diagnosis import Scene


@pytest.fixture
async def scene(api):
    """With one ready node, `up`."""
    scene = Scene(api)
    await scene.node()
    return scene
