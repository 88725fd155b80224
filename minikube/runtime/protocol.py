"""The interface between a kubelet and whatever runs its containers. Failures are those of `errors`."""

from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from minikube.api.streams import LogOptions, ProcessStreams
from minikube.runtime.spec import CgroupUsage, Container, ContainerSpec, Limits, Sandbox, SandboxSpec


class Runtime(Protocol):
    """One node's sandboxes and containers. They outlive the daemon, and so does what is known of them."""

    @property
    def netns(self) -> str:
        """The path of the node's own network namespace."""

    @property
    def has_only_one_id(self) -> bool:
        """Without root or subordinate ids, every user in a container is the same user to the kernel."""

    def can_limit(self, controller: str) -> bool:
        """Whether limits on "cpu" or "memory" act. systemd may delegate one and not the other."""

    def sandboxes(self) -> Mapping[str, Sandbox]:
        """By id: a live view, which costs nothing to read."""

    def containers(self, sandbox: str) -> Mapping[str, Container]:
        """By id, the oldest first, ended ones too until they are removed."""

    def watch(self, changed: Callable[[str], None]) -> AbstractContextManager[None]:
        """Within the block, call `changed(sandbox id)` after one of its containers, or its pause, has ended."""

    def reserve_ids(self, sandbox: str) -> int:
        """The first of the machine's ids for its user namespace: the same until the sandbox is removed."""

    async def create_sandbox(self, spec: SandboxSpec) -> Sandbox:
        """Its loopback is up. A live sandbox of that id is returned as it is; a dead one is replaced, and the
        ended containers and their logs are kept."""

    async def stop_sandbox(self, sandbox: str) -> None:
        """Kill its containers and then pause, keeping their records and logs. Harmless if it is gone."""

    async def remove_sandbox(self, sandbox: str) -> None:
        """Stop it, and delete it with its containers and logs. Harmless if it is gone."""

    async def start_container(self, spec: ContainerSpec) -> Container:
        """Returns once the program runs. One that cannot (no such file, no such user) is returned already
        ended, with code 128, the reason StartError and a message. Raises SubPathError and Gone."""

    async def signal_container(self, container: str, signal: int) -> None: ...

    async def stop_container(self, container: str, grace_seconds: float) -> Container:
        """Its stop signal, then SIGKILL after the grace. Returns it ended."""

    async def wait_container(self, container: str) -> Container: ...

    async def remove_container(self, container: str) -> None:
        """Kill it if it runs, and delete its record, writable layer and log. Harmless if it is gone."""

    async def exec(
        self,
        container: str,
        argv: Sequence[str],
        *,
        stdin: bool = False,
        tty: bool = False,
        outlives_session: bool = False,
    ) -> ProcessStreams:
        """Raises StartError if the program cannot run. Closing the session kills it, unless it is to outlive that."""

    async def attach(self, container: str, *, stdin: bool = False) -> ProcessStreams: ...

    def logs(self, container: str, options: LogOptions) -> AsyncGenerator[bytes, None]:
        """With `follow`, until the container ends. `previous` is for the kubelet, which chooses the container."""

    async def update_limits(self, sandbox: str, limits: Limits, container: str = "") -> None:
        """Of a sandbox, or of one of its containers. Harmless if that has ended."""

    async def memory_in_use(self, sandbox: str, container: str = "") -> int:
        """The bytes that count against its memory limit; 0 if it has ended."""

    async def usage(self) -> Mapping[str, CgroupUsage]:
        """Of each running container, by id."""

    async def sandbox_usage(self) -> Mapping[str, CgroupUsage]:
        """Of each live sandbox, by id. Its counters include containers that have ended."""

    async def amounts_in_use(self, resource: Literal["memory", "pids"]) -> Mapping[str, int]:
        """The working set, or the threads, of each running container by id; with cgroups, of each sandbox too."""

    async def disk_usage(self, containers: Collection[str], *, inodes: bool = False) -> Mapping[str, int]:
        """The bytes, or the inodes, in the writable layer and log of each of these that runs, by id."""

    async def remove_writable_layers(self, sandbox: str) -> None:
        """Of its ended containers. Their records and logs stay."""
