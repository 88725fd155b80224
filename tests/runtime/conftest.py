import asyncio
from dataclasses import dataclass

import pytest

from minikube.api.streams import LogOptions
from minikube.images.store import ImageStore
from minikube.runtime.node import NodeRuntime
from minikube.runtime.spec import ContainerSpec, SandboxSpec
from tests.support.clusters import IMAGES
from tests.support.runtime import images, machine, machine_folder, runtime  # noqa: F401


@dataclass
class Pods:
    """Shell scripts as containers, by default of busybox and in a sandbox named "pod"."""

    runtime: NodeRuntime
    images: ImageStore

    async def sandbox(self, id="pod", **fields):
        return await self.runtime.create_sandbox(SandboxSpec(id, **{"hostname": id} | fields))

    async def start(self, script=None, *, image="busybox", sandbox="pod", **fields):
        if sandbox not in self.runtime.sandboxes():
            await self.sandbox(sandbox)
        found = self.images.lookup(image) or (await self.images.load(IMAGES / f"{image}.tar"))[0]
        argv = ["sh", "-c", script] if script else [*found.config.entrypoint, *found.config.cmd]
        defaults = {"argv": argv, "env": found.config.env, "machine_folders": found.machine_folders}
        defaults |= {"hidden_folders": found.hidden_folders, "add_user": image == "host"}
        return await self.runtime.start_container(ContainerSpec(sandbox, "main", found.layers, **defaults | fields))

    async def log(self, container, **options):
        return b"".join([chunk async for chunk in self.runtime.logs(container.id, LogOptions(**options))]).decode()

    async def printed(self, container, text):
        seen = ""
        async with asyncio.timeout(60):
            async for chunk in self.runtime.logs(container.id, LogOptions(follow=True)):
                if text in (seen := seen + chunk.decode()):
                    return
        pytest.fail(f"it ended having printed {seen!r}: {await self.runtime.wait_container(container.id)}")

    async def exit(self, script=None, **fields):
        return (await self.runtime.wait_container((await self.start(script, **fields)).id)).exit

    async def output(self, script, **fields):
        ended = await self.runtime.wait_container((await self.start(script, **fields)).id)
        assert ended.exit.reason != "StartError", ended.exit.message
        return (await self.log(ended)).strip()

    async def exec(self, container, script, **options):
        session = await self.runtime.exec(container.id, ["sh", "-c", script], **options)
        try:
            return b"".join([data async for _, data in session.output()]).decode().strip()
        finally:
            await session.close()


@pytest.fixture
def pods(runtime, images):  # noqa: F811
    return Pods(runtime, images)
