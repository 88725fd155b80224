"""An API server with no scheduler, no nodes and, unless asked, no controllers."""

import asyncio
import fcntl
import logging
import os
import signal
import socket
from argparse import Namespace
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson

from minikube.api.errors import MkubeError
from minikube.apiserver.http import serve
from minikube.apiserver.server import ApiServer
from minikube.client import http1
from minikube.client.tasks import keep_running
from minikube.cluster import memory
from minikube.cluster.envtest.flags import ADVICE
from minikube.cluster.envtest.settings import settings_of, tls_of
from minikube.runtime import linux
from minikube.store.journal import Journal
from minikube.store.memory import MemoryStore
from minikube.store.protocol import Store

ETCD_SECONDS = 10
# Without the three that remove finalizers, a namespace that holds a claim could never be emptied.
CONTROLLERS = (
    "garbage-collector-controller",
    "namespace-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "volumeattributesclass-protection-controller",
)


async def run(flags: Namespace, listener: socket.socket) -> None:
    """Until a signal, or the end of the suite that started this."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    parent = linux.pidfd_open(os.getppid())
    loop.add_reader(parent, stopping.set)
    settings, tls = settings_of(flags), tls_of(flags)
    async with _open_store(flags.etcd_servers) as store:
        server = ApiServer(store, settings)
        await server.bootstrap()
        parts: dict[str, Callable[[], Awaitable[object]]] = {
            "the API": partial(serve, server, [(listener, tls)], asyncio.Event()),
            "the API server's background work": server.run,
            "Python's collector": memory.collect_periodically,
            **({"the controllers": partial(_run_controllers, server)} if flags.controllers else {}),
        }
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(keep_running(name, part)) for name, part in parts.items()]
            await stopping.wait()
            loop.remove_reader(parent)
            for task in running:
                task.cancel()


async def _run_controllers(server: ApiServer) -> None:
    from minikube.client.context import open_context
    from minikube.controllers import manager

    others = manager.controllers(manager.Settings()).keys() - CONTROLLERS
    client_as = partial(server.client, "kube-controller-manager")
    async with open_context(client_as()) as context:
        await manager.run(context, manager.Settings(disabled=tuple(others)), client_as)


@asynccontextmanager
async def _open_store(etcd_servers: Sequence[str]) -> AsyncIterator[Store]:
    """A journal in the data folder of mkube's stand-in for etcd, which so outlives this process; or a real etcd."""
    storage = (await _health_of(etcd_servers[0] if etcd_servers else "")).get("mkube")
    if storage is None:
        from minikube.store.etcd import EtcdStore

        store: EtcdStore | MemoryStore = await EtcdStore.open(etcd_servers, None)
    else:
        folder = Path(storage["folder"])
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MkubeError(
                "another API server uses this etcd; to share one, set TEST_ASSET_ETCD to a real etcd"
            ) from None
        store = MemoryStore(Journal(folder / "store.db", fsync=storage["fsync"]))
    try:
        yield store
    finally:
        await store.close()


async def _health_of(etcd: str) -> Any:
    try:
        url = urlsplit(etcd)
        if url.scheme != "http":
            raise MkubeError(f"mkube supports only http in --etcd-servers={etcd}; {ADVICE}")
        with closing(http1.Pool(partial(asyncio.open_connection, url.hostname, url.port))) as pool:
            async with asyncio.timeout(ETCD_SECONDS):
                _, body = await pool.fetch(http1.Request("GET", b"/health", [(b"Host", url.netloc.encode())]), 1 << 16)
        return orjson.loads(body)
    except (OSError, ValueError) as error:
        raise MkubeError(f"no etcd answers at --etcd-servers={etcd} ({error!r}); start it first") from error
