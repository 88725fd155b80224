"""With the control plane on several machines, only a volume's own machine can remove its folder."""

import pytest

from minikube.api.resource import Key
from minikube.api.resources import NODES, STORAGE_CLASSES
from minikube.api.resources import PERSISTENT_VOLUME_CLAIMS as CLAIMS
from minikube.api.resources import PERSISTENT_VOLUMES as VOLUMES
from minikube.api.well_known import MACHINE_LABEL
from minikube.controllers.storage import binder, protection, provisioner
from tests.support.placement import claim, key, settle
from tests.support.waiting import eventually

pytestmark = pytest.mark.looptime
PATIENCE = 10**18  # Virtual time races ahead while a thread removes a folder.


@pytest.mark.parametrize("comes_back", [True, False])
async def test_a_volume_waits_for_its_machine_until_that_has_no_node(api, context, start, tmp_path, comes_back):
    for controller in (binder.run, protection.protect_claims, protection.protect_volumes):
        start(controller(context))
    start(provisioner.run(context, tmp_path / "a", "a"))
    start(provisioner.reclaim(context, tmp_path / "b", "b"))
    await api.create(NODES, {"metadata": {"name": "node-a", "labels": {MACHINE_LABEL: "a"}}})
    await api.create(STORAGE_CLASSES, {"metadata": {"name": "now"}, "provisioner": provisioner.NAME})
    await api.create(CLAIMS, claim("data", storageClassName="now"))
    await settle()
    await api.delete(CLAIMS, key("data"))
    await settle()
    assert [volume["status"]["phase"] for volume in (await api.list(VOLUMES)).items] == ["Released"]

    if comes_back:
        start(provisioner.reclaim(context, tmp_path / "a", "a"))
    else:
        await api.delete(NODES, Key("", "node-a"))

    async def is_gone():
        return not (await api.list(VOLUMES)).items

    await eventually(is_gone, within=PATIENCE)
    assert any((tmp_path / "a").iterdir()) != comes_back
