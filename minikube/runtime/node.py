"""The `Runtime` of one node: a copy of its supervisor's records, and the calls that change them."""

import asyncio
import itertools
import logging
import os
import signal
from collections.abc import AsyncGenerator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, suppress
from typing import Literal

from minikube.api.streams import LogOptions, ProcessStreams
from minikube.runtime import cgroups, disk, files, id_ranges, linux, memory, wire
from minikube.runtime.cgroups import Cgroup
from minikube.runtime.connection import SupervisorConnection, SupervisorStreams
from minikube.runtime.errors import Gone, RuntimeFailure, StartError
from minikube.runtime.launch import is_our_version, last_log_line, launch_supervisor
from minikube.runtime.logs import read_log
from minikube.runtime.records import log_of
from minikube.runtime.removal import delete
from minikube.runtime.spec import CgroupUsage, Container, ContainerSpec, Exit, Limits, Sandbox, SandboxSpec
from minikube.runtime.supervisor.confine import own_privileges

log = logging.getLogger(__name__)


class NodeRuntime:
    def __init__(self, name: str, folder: str, cgroup: Cgroup, machine_mounts: int) -> None:
        self.name, self.netns = name, f"{folder}/netns"
        self._folder, self._cgroup, self._machine_mounts = folder, cgroup, machine_mounts
        self._sandboxes: dict[str, Sandbox] = {}
        self._containers: dict[str, dict[str, Container]] = {}  # By sandbox, then by id.
        self._sandbox_of: dict[str, str] = {}
        self._exits: dict[str, asyncio.Future[Container]] = {}  # Of the running containers.
        self._watchers: list[Callable[[str], None]] = []
        self._calls: dict[int, asyncio.Future[RuntimeFailure | None]] = {}
        self._numbers = itertools.count()
        self._control: SupervisorConnection | None = None
        self._listener: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        """Adopt the node's supervisor, or start one."""
        # For propagation between pods. The cluster's mounts stay slaves of the machine's, so nothing travels there.
        linux.mount("", "/", flags=linux.MS_REC | linux.MS_SHARED)
        await self._subscribe()
        self._listener = asyncio.create_task(self._listen(), name=f"runtime {self.name}")

    async def disconnect(self) -> None:
        """Leave everything running."""
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])
        self._close_control()

    @property
    def has_only_one_id(self) -> bool:
        return own_privileges().only_one_id  # The supervisor is in this process's user namespace.

    def can_limit(self, controller: str) -> bool:
        return self._cgroup.has_controller(controller)

    def sandboxes(self) -> Mapping[str, Sandbox]:
        return self._sandboxes

    def containers(self, sandbox: str) -> Mapping[str, Container]:
        return dict(self._containers.get(sandbox, {}))

    @contextmanager
    def watch(self, changed: Callable[[str], None]) -> Iterator[None]:
        self._watchers.append(changed)
        try:
            yield
        finally:
            self._watchers.remove(changed)

    def reserve_ids(self, sandbox: str) -> int:
        _check_id(sandbox)
        return id_ranges.reserve(self._folder, sandbox)

    async def create_sandbox(self, spec: SandboxSpec) -> Sandbox:
        _check_id(spec.id)
        if not (spec.id in self._sandboxes and self._sandboxes[spec.id].alive):
            try:
                await self._call(spec)
            except StartError:
                if spec.id not in self._sandboxes:  # Nothing else would remove its folder and cgroup.
                    await self.remove_sandbox(spec.id)
                raise
        return self._sandboxes[spec.id]

    async def stop_sandbox(self, sandbox: str) -> None:
        await self._call(wire.StopSandbox(sandbox))

    async def remove_sandbox(self, sandbox: str) -> None:
        _check_id(sandbox)
        await self.stop_sandbox(sandbox)
        await self._delete(files.pod_folder(self._folder, sandbox), cgroups.of_pod(self._cgroup, sandbox))
        self._sandboxes.pop(sandbox, None)
        for container in self._containers.pop(sandbox, {}):
            del self._sandbox_of[container]

    async def start_container(self, spec: ContainerSpec) -> Container:
        _check_id(spec.sandbox)
        container = os.urandom(32).hex()  # Log collectors expect 64 digits.
        try:
            await self._call(wire.StartContainer(container, spec))
        except StartError:
            await self._delete_container(spec.sandbox, container)
            raise
        return self._container(container)

    async def signal_container(self, container: str, signal: int) -> None:
        await self._call(wire.SignalContainer(container, signal))

    async def stop_container(self, container: str, grace_seconds: float) -> Container:
        if (exited := self._exits.get(container)) is None:
            return self._container(container)
        if grace_seconds > 0:
            await self._call(wire.SignalContainer(container, None))
            await asyncio.wait([exited], timeout=grace_seconds)
        if not exited.done():
            await self.signal_container(container, signal.SIGKILL)
        return await asyncio.shield(exited)

    async def wait_container(self, container: str) -> Container:
        exited = self._exits.get(container)
        return await asyncio.shield(exited) if exited else self._container(container)

    async def remove_container(self, container: str) -> None:
        if sandbox := self._sandbox_of.get(container):
            await self.stop_container(container, 0)
            await self._delete_container(sandbox, container)
            if self._sandbox_of.pop(container, None):
                del self._containers[sandbox][container]

    async def exec(
        self,
        container: str,
        argv: Sequence[str],
        *,
        stdin: bool = False,
        tty: bool = False,
        outlives_session: bool = False,
    ) -> ProcessStreams:
        request = wire.Exec(container, list(argv), stdin, tty, outlives_session)
        return SupervisorStreams(await SupervisorConnection.open_stream(self._folder, request))

    async def attach(self, container: str, *, stdin: bool = False) -> ProcessStreams:
        return SupervisorStreams(await SupervisorConnection.open_stream(self._folder, wire.Attach(container, stdin)))

    async def logs(self, container: str, options: LogOptions) -> AsyncGenerator[bytes, None]:
        path = log_of(self._folder, self._container(container))
        notices = None
        if options.follow:
            with suppress(Gone):
                notices = await SupervisorConnection.open_stream(self._folder, wire.Follow(container))
        try:
            async with aclosing(read_log(path, notices, options)) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            if notices:
                notices.close()

    async def update_limits(self, sandbox: str, limits: Limits, container: str = "") -> None:
        with suppress(FileNotFoundError):
            await asyncio.to_thread(self._cgroup_of(sandbox, container).update, limits)  # It may reclaim memory.

    async def memory_in_use(self, sandbox: str, container: str = "") -> int:
        if self.can_limit("memory"):
            with suppress(FileNotFoundError):
                return self._cgroup_of(sandbox, container).memory_in_use()
            return 0
        running = [
            each.pid for each in self.containers(sandbox).values() if container in ("", each.id) and not each.exit
        ]
        return sum((await asyncio.to_thread(memory.in_use, running)).values())

    async def usage(self) -> Mapping[str, CgroupUsage]:
        return await self._usage_of({each: self._cgroup_of(self._sandbox_of[each], each) for each in self._exits})

    async def sandbox_usage(self) -> Mapping[str, CgroupUsage]:
        return await self._usage_of(
            {each.id: self._cgroup_of(each.id) for each in self._sandboxes.values() if each.alive}
        )

    async def _usage_of(self, by_id: Mapping[str, Cgroup]) -> Mapping[str, CgroupUsage]:
        def measure() -> dict[str, CgroupUsage]:
            measured = {}
            for id_, cgroup in by_id.items():
                with suppress(OSError):  # It has just ended.
                    measured[id_] = cgroup.usage()
            return measured

        return await asyncio.to_thread(measure) if self._cgroup.folders else {}

    async def amounts_in_use(self, resource: Literal["memory", "pids"]) -> Mapping[str, int]:
        running = [self._container(each) for each in self._exits]
        if not self.can_limit(resource):
            ids = {each.pid: each.id for each in running}
            by_pid = await asyncio.to_thread(memory.in_use if resource == "memory" else memory.threads, ids.keys())
            return {ids[pid]: amount for pid, amount in by_pid.items()}
        measured = {each.id: self._cgroup_of(each.sandbox, each.id) for each in running}
        measured |= {sandbox: self._cgroup_of(sandbox) for sandbox in self._sandboxes}

        def measure() -> dict[str, int]:
            amounts = {}
            for id_, cgroup in measured.items():
                with suppress(OSError):  # It has just ended.
                    amounts[id_] = cgroup.usage().memory_bytes if resource == "memory" else cgroup.pids_in_use()
            return amounts

        return await asyncio.to_thread(measure)

    async def disk_usage(self, containers: Collection[str], *, inodes: bool = False) -> Mapping[str, int]:
        running = {self._folder_of(each): self._container(each) for each in containers if each in self._exits}

        def measure() -> dict[str, int]:
            on_disk = disk.sizes(running.keys(), inodes=inodes)
            if inodes:
                return {each.id: on_disk[path] for path, each in running.items()}
            return {
                each.id: on_disk[path] + disk.layer_in_memory(path, each.pid) + disk.log_size(each.log_path)
                for path, each in running.items()
            }

        return await asyncio.to_thread(measure)

    async def remove_writable_layers(self, sandbox: str) -> None:
        for folder in [self._folder_of(each.id) for each in self.containers(sandbox).values() if each.exit]:
            await asyncio.to_thread(delete, f"{folder}/scratch")

    def _folder_of(self, container: str) -> str:
        return files.container_folder(self._folder, self._container(container).sandbox, container)

    def _container(self, container: str) -> Container:
        if container not in self._sandbox_of:
            raise Gone(f"there is no container {container}")
        return self._containers[self._sandbox_of[container]][container]

    def _cgroup_of(self, sandbox: str, container: str = "") -> Cgroup:
        pod = cgroups.of_pod(self._cgroup, sandbox)
        return pod.child(container) if container else pod

    async def _delete_container(self, sandbox: str, container: str) -> None:
        folder = files.container_folder(self._folder, sandbox, container)
        await self._delete(folder, self._cgroup_of(sandbox, container))

    async def _delete(self, folder: str, cgroup: Cgroup) -> None:
        def both() -> None:
            cgroup.remove(timeout=5)
            delete(folder)

        await asyncio.to_thread(both)

    async def _call(self, request: wire.Request) -> None:
        if self._control is None:
            raise RuntimeFailure(f"the supervisor of node {self.name} is not running")
        number = next(self._numbers)
        reply = self._calls[number] = asyncio.get_running_loop().create_future()
        await self._control.send(wire.Call(number, request))
        if error := await asyncio.shield(reply):
            raise error

    async def _subscribe(self) -> None:
        adoptable = is_our_version(self._folder)
        if not adoptable and os.path.exists(f"{self._folder}/supervisor.json"):
            log.warning("another version of mkube started node %s, so its pods are restarted", self.name)
        for fresh in (False, True) if adoptable else (True,):
            if fresh:
                await asyncio.to_thread(launch_supervisor, self.name, self._folder, self._cgroup, self._machine_mounts)
            with suppress(Gone):
                control = await SupervisorConnection.open(self._folder, wire.Subscribe())
                if isinstance(snapshot := await control.receive(), wire.Snapshot):
                    self._control = control
                    self._load_snapshot(snapshot.records)
                    return
                control.close()
        raise RuntimeFailure(f"the supervisor of node {self.name} could not start: {last_log_line(self._folder)}")

    async def _listen(self) -> None:
        while True:
            while self._control and (message := await self._control.receive()) is not None:
                if isinstance(message, wire.Reply):
                    self._calls.pop(message.number).set_result(message.error)
                elif isinstance(message, Sandbox | Container):
                    self._update(message)
            log.warning("the supervisor of node %s has died, and its pods with it; starting another", self.name)
            self._close_control()
            try:
                await self._subscribe()
            except (RuntimeFailure, OSError) as error:
                log.error("%s", error)
                await asyncio.sleep(5)

    def _close_control(self) -> None:
        if self._control:
            self._control.close()
        self._control = None
        while self._calls:
            self._calls.popitem()[1].set_result(RuntimeFailure(f"the supervisor of node {self.name} has gone"))

    def _load_snapshot(self, records: Sequence[Sandbox | Container]) -> None:
        # On a full disk, a supervisor that died may have failed to save its last records.
        known = {record.id for record in records}
        lost = [self._container(each)._replace(exit=Exit.lost()) for each in self._exits if each not in known]
        dead = [each._replace(alive=False) for each in self._sandboxes.values() if each.id not in known]
        for record in itertools.chain(lost, dead, records):
            self._update(record)

    def _update(self, record: Sandbox | Container) -> None:
        if isinstance(record, Sandbox):
            self._sandboxes[record.id] = record
            ended = None if record.alive else record.id
        else:
            self._containers.setdefault(record.sandbox, {})[record.id] = record
            self._sandbox_of[record.id] = record.sandbox
            ended = record.sandbox if record.exit else None
            if not ended:
                self._exits.setdefault(record.id, asyncio.get_running_loop().create_future())
            elif exited := self._exits.pop(record.id, None):
                exited.set_result(record)
        if ended:
            for changed in self._watchers:
                asyncio.get_running_loop().call_soon(changed, ended)


def _check_id(sandbox: str) -> None:
    """It becomes the name of a folder."""
    if "/" in sandbox or sandbox in ("", ".", ".."):
        raise StartError(f"{sandbox!r} cannot be the id of a sandbox")
