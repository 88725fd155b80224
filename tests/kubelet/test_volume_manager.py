"""Projected volumes against the real API machinery, on virtual time."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, PODS, SERVICE_ACCOUNTS
from minikube.kubelet.context import LivePod
from minikube.kubelet.folders import PodFolders
from minikube.kubelet.references import PodReferences
from minikube.kubelet.state import PodState
from minikube.kubelet.volumes.files import write_atomically
from minikube.kubelet.volumes.manager import VolumeManager
from tests.support.pods import container, mount, pod
from tests.support.waiting import eventually

pytestmark = pytest.mark.looptime


@pytest.fixture
def project(api, context, start, tmp_path):
    async def project(source):
        await api.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": "default", "name": "robot"}})
        manifest = pod(
            "web",
            container(volumeMounts=[mount("v")]),
            metadata={"namespace": "default"},
            volumes=[{"name": "v", "projected": {"sources": [source]}}],
            serviceAccountName="robot",
            automountServiceAccountToken=False,
        )
        node = SimpleNamespace(context=context, folders=PodFolders(tmp_path), address="", allocatable={})
        live = LivePod(node, await api.create(PODS, manifest), PodState(0, ""), lambda: None)

        async def keep():
            references = PodReferences(context.informer, "default")
            manager = VolumeManager(live, references)
            with references.notifying(manager.refresh):
                await manager.run()

        start(keep())
        await asyncio.sleep(1)
        return node.folders.volumes_in_memory(live.uid) / "v"

    return project


async def test_a_token_is_renewed_after_four_fifths_of_its_life(project):
    token = await project({"serviceAccountToken": {"path": "token", "expirationSeconds": 1000}}) / "token"
    first = token.read_text()

    await asyncio.sleep(790)
    assert token.read_text() == first
    await asyncio.sleep(20)
    assert token.read_text() != first


async def test_an_optional_source_with_an_impossible_name_is_merely_missing(project):
    volume = await project({"secret": {"name": "a,b=c\\", "optional": True}})

    assert (volume / "..data").is_dir()


async def test_a_volume_keeps_its_files_while_its_source_is_gone(api, project):
    metadata = {"namespace": "default", "name": "site"}
    await api.create(CONFIG_MAPS, {"metadata": metadata, "data": {"page": "old"}})
    page = await project({"configMap": {"name": "site"}}) / "page"

    await api.delete(CONFIG_MAPS, Key(**metadata))
    await asyncio.sleep(100)
    assert page.read_text() == "old"

    await api.create(CONFIG_MAPS, {"metadata": metadata, "data": {"page": "new"}})
    await asyncio.sleep(0.01)
    assert page.read_text() == "new"


@pytest.mark.looptime(False)
async def test_a_large_volume_is_written_off_the_event_loop(api, project, monkeypatch):
    def write(*arguments):
        write_atomically(*arguments)
        writers.append(threading.current_thread())

    writers = []
    monkeypatch.setattr("minikube.kubelet.volumes.manager.write_atomically", write)
    data = {f"key-{number}": "old" for number in range(200)}
    await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "large"}, "data": data})
    volume = await project({"configMap": {"name": "large"}})
    await eventually(lambda: len(writers) == 1)

    await api.patch(CONFIG_MAPS, Key("default", "large"), {"data": {"key-0": None, "key-1": "new"}})

    await eventually(lambda: len(writers) == 2)
    assert {file.name: file.read_text() for file in volume.glob("key-*")} == dict(list(data.items())[2:]) | {
        "key-1": "new"
    }
    assert threading.current_thread() not in writers
