"""ADD, CHECK and DEL for a list of plug-ins, and the record that lets a later daemon finish with DEL.

    NODE/cni/UID.json           saved before ADD, and removed only once DEL has succeeded
    NODE/root/run/netns/cni-ID  a mount of the pod's network namespace, which keeps it until DEL

A process id would not do as the namespace's name: once reused, DEL would remove some other process's eth0.
"""

from __future__ import annotations

import json
import logging
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from minikube.network.cni import process, results
from minikube.network.cni.config import CHECK_SINCE, PluginList
from minikube.network.cni.process import PluginError
from minikube.network.cni.results import Result
from minikube.network.errors import NetworkError
from minikube.runtime import files, linux

log = logging.getLogger(__name__)

INTERFACE = "eth0"


@dataclass
class Attachment:
    """One pod in the network, with all that its ADD was given: CHECK and DEL must be given the same."""

    uid: str
    container_id: str
    network: PluginList
    args: str
    capabilities: dict[str, Any]
    result: Result | None = None  # None until ADD has succeeded.
    deleting: bool = False  # DEL has begun.

    @property
    def address(self) -> IPv4Address | None:
        return results.pod_address(self.result or {}, INTERFACE)

    @property
    def netns(self) -> str:
        """As plug-ins see it."""
        return f"/run/netns/cni-{self.container_id[:32]}"


class Attachments:
    """Those of one node. The caller runs one operation at a time for each pod."""

    def __init__(self, node_folder: Path, node_netns: str) -> None:
        self._records, self._root, self._node_netns = node_folder / "cni", node_folder / "root", node_netns
        self.by_uid: dict[str, Attachment] = {}
        for path in self._records.glob("*.json"):
            try:
                fields = files.load(str(path))
                self.by_uid[path.stem] = Attachment(**{**fields, "network": PluginList(**fields["network"])})
            except (TypeError, KeyError):
                log.warning("%s is damaged, so the CNI plug-ins get no DEL for that pod", path)
                path.unlink()

    def netns_of(self, attachment: Attachment) -> str | None:
        """None once the node has been stopped."""
        path = self._mount_point(attachment)
        return str(path) if os.path.ismount(path) else None

    def is_in_use(self, attachment: Attachment, netns: str | None = None) -> bool:
        """Whether it is whole, and if `netns` is given, in that namespace."""
        held = self.netns_of(attachment)
        if held is None or attachment.result is None or attachment.deleting:
            return False
        return netns is None or os.path.samefile(held, netns)

    async def add(self, attachment: Attachment, netns: str, previous: Result | None) -> None:
        """Whether or not it succeeds, `delete` must follow. `previous` describes a link that the pod already has."""
        for folder in (self._records, *(self._root / name for name in (*process.NODE_FOLDERS, "run/netns"))):
            folder.mkdir(parents=True, exist_ok=True)
        self._save(attachment)
        self._release_netns(attachment)
        (mount_point := self._mount_point(attachment)).touch()
        linux.mount(netns, str(mount_point), flags=linux.MS_BIND)
        for plugin in attachment.network.plugins:
            output = await self._call("ADD", attachment, plugin, previous)
            try:
                previous = results.parse(output, attachment.network.version)
            except ValueError:
                problem = f"it printed {results.quote(output)} in place of a result"
                raise PluginError(plugin["type"], "ADD", problem) from None
        attachment.result = previous
        self._save(attachment)

    async def check(self, attachment: Attachment) -> None:
        network = attachment.network
        if network.version >= CHECK_SINCE and not network.disable_check:
            for plugin in network.plugins:
                await self._call("CHECK", attachment, plugin, attachment.result)

    async def delete(self, attachment: Attachment) -> None:
        """The specification stops at the first failure. Going on keeps a broken plug-in from holding the address."""
        attachment.deleting = True
        with suppress(OSError):  # Deleting must work on a full disk.
            self._save(attachment)
        previous = attachment.result if attachment.network.version >= CHECK_SINCE else None
        failures = []
        for plugin in reversed(attachment.network.plugins):
            try:
                await self._call("DEL", attachment, plugin, previous)
            except PluginError as error:
                failures.append(str(error))
        if not (failures and attachment.result):
            self._release_netns(attachment)
        if failures:
            raise NetworkError("; ".join(failures))
        (self._records / f"{attachment.uid}.json").unlink(missing_ok=True)
        self.by_uid.pop(attachment.uid, None)

    async def _call(
        self, command: str, attachment: Attachment, plugin: dict[str, Any], previous: Result | None
    ) -> bytes:
        network = attachment.network
        request = {key: value for key, value in plugin.items() if key != "prevResult"}
        request |= {"name": network.name, "cniVersion": network.version}
        wanted = plugin.get("capabilities", {})
        if runtime_config := {name: value for name, value in attachment.capabilities.items() if wanted.get(name)}:
            request["runtimeConfig"] = runtime_config
        if previous is not None:
            request["prevResult"] = previous
        variables = {
            "CNI_COMMAND": command,
            "CNI_CONTAINERID": attachment.container_id,
            "CNI_NETNS": attachment.netns if self.netns_of(attachment) else "",
            "CNI_IFNAME": INTERFACE,
            "CNI_ARGS": attachment.args,
            "CNI_PATH": network.folder,
        }
        program = Path(network.folder, plugin["type"])
        return await process.run(program, variables, json.dumps(request).encode(), self._node_netns, self._root)

    def _save(self, attachment: Attachment) -> None:
        files.save(str(self._records / f"{attachment.uid}.json"), asdict(attachment))
        self.by_uid[attachment.uid] = attachment

    def _mount_point(self, attachment: Attachment) -> Path:
        return self._root / attachment.netns.lstrip("/")

    def _release_netns(self, attachment: Attachment) -> None:
        if held := self.netns_of(attachment):
            linux.unmount(held)
        self._mount_point(attachment).unlink(missing_ok=True)
