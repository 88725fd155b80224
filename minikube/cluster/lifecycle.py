"""Starting and stopping a cluster's daemon, from outside it."""

import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from minikube.api.errors import MkubeError
from minikube.cluster import config, control
from minikube.cluster.config import Config, NodeConfig
from minikube.cluster.folder import Folder

STOP_SECONDS = 60
LOG_BYTES_SHOWN = 1000


@dataclass(frozen=True)
class Wishes:
    """What was asked of this `up`. Whatever was not asked stays as the cluster remembers it."""

    nodes: int | None = None
    fake_nodes: int = 0
    ports: Mapping[str, int] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # Fields of Config.


def up(folder: Folder, wishes: Wishes, *, foreground: bool = False) -> "subprocess.Popen[bytes] | None":
    """Return once the cluster takes pods, with its daemon if this call started it."""
    with folder.locked():
        return up_locked(folder, wishes, foreground=foreground)


def up_locked(folder: Folder, wishes: Wishes, *, foreground: bool = False) -> "subprocess.Popen[bytes] | None":
    remembered = config.load(folder)
    if remembered and _answers(folder):
        _adjust(folder, remembered, wishes)
        return None
    remembered = recover(folder)
    is_new = remembered is None and not folder.holds_data()
    try:
        wanted = _granting(remembered or Config(), wishes)
        _check_store_is_kept(folder, remembered, wanted)
        wanted.nodes = wanted.nodes + _new_nodes(wanted, wishes, first_start=remembered is None)
        wanted.save(folder)
        return _start_daemon(folder, wishes, foreground=foreground)
    except BaseException as error:
        lacks_room = isinstance(error, MkubeError | OSError) and folder.is_full()
        if is_new:
            _stop(folder)
            purge(folder)
        elif isinstance(error, KeyboardInterrupt):
            raise  # Nothing is wrong with the wishes, and the new nodes may have registered by now.
        elif remembered:
            remembered.save(folder)
        else:
            folder.config.unlink(missing_ok=True)
        if lacks_room:
            raise MkubeError(f"the disk that holds {folder.path} is full; make room and try again ({error})") from error
        raise


def recover(folder: Folder) -> Config | None:
    """Finish a purge or a restore that was killed, since either changes what the cluster remembers."""
    if folder.purging.exists():
        _empty(folder)
    if folder.restoring.exists() and control.daemon_pid(folder) is None:
        from minikube.cluster import snapshots

        snapshots.recover(folder)
    return config.load(folder)


def down(folder: Folder, *, keep_data: bool = True) -> bool:
    """Whether there was such a cluster."""
    if not folder.path.exists():
        return False
    with folder.locked():
        _stop(folder)
        is_gone = folder.purging.exists() or not any(folder.path.iterdir())  # By a purge that came first.
        if is_gone or not keep_data:
            purge(folder)
    return not (is_gone and keep_data)


def status(folder: Folder) -> dict[str, Any]:
    with suppress(control.NotRunning):
        return dict(control.ask(folder, "status"))
    remembered = config.load(folder)
    return {
        "name": folder.name,
        "running": False,
        **dict.fromkeys(("pid", "server", "socket")),
        "kubeconfig": str(folder.kubeconfig) if remembered else None,
        **dict.fromkeys(("ingress", "ingress_tls", "dashboard")),
        "nodes": [{"name": n.name, "state": "Stopped", "fake": n.fake} for n in remembered.nodes] if remembered else [],
        "egress": False,
        "ephemeral": bool(remembered and remembered.ephemeral),
        "warnings": [],
    }


def _answers(folder: Folder) -> bool:
    """A daemon that is still starting answers once it is ready. One that is on its way out is waited for."""
    try:
        return bool(control.ask(folder, "status"))
    except control.Frozen:
        raise
    except MkubeError:
        _end_daemon(folder)
        return False


def _granting(remembered: Config, wishes: Wishes) -> Config:
    settings = {**wishes.settings, **({"control_plane_only": False} if wishes.nodes else {})}
    wanted = replace(remembered, **settings, ports={**remembered.ports, **wishes.ports})
    if wishes.settings.get("control_plane_only") and (wishes.nodes or any(not n.fake for n in wanted.nodes)):
        raise MkubeError("--control-plane-only is for a cluster with no nodes of its own; remove them, or the flag")
    if wanted.ephemeral and wanted.etcd_servers:
        raise MkubeError("--ephemeral keeps nothing and --etcd-servers keeps everything in etcd; choose one")
    return wanted


def _check_store_is_kept(folder: Folder, remembered: Config | None, wanted: Config) -> None:
    def store_of(each: Config) -> tuple[bool, bool, bool]:
        return each.ephemeral, bool(each.etcd_servers), bool(each.joined)

    if remembered is None and not folder.journal.exists():
        return
    before = remembered or Config()
    if before.ephemeral:  # There are no objects to move.
        return
    if store_of(before) != store_of(wanted):
        raise MkubeError(
            f'the cluster "{folder.name}" keeps its objects elsewhere, and they cannot be moved; '
            f"choose another --name, or remove it with {folder.command('down --purge')}"
        )
    # The kubeconfig is made after the journal, so this is not a first start that was killed.
    if not any(store_of(before)) and folder.kubeconfig.exists() and not folder.journal.exists():
        raise MkubeError(
            f"{folder.journal}, which held the cluster's objects, is missing; restore a snapshot, "
            f"put back a copy of it, or start afresh with {folder.command('down --purge')}"
        )


def _new_nodes(current: Config, wishes: Wishes, *, first_start: bool) -> list[NodeConfig]:
    by_default = 1 if first_start and not current.control_plane_only and not current.nodes else 0
    real = current.lacking(by_default if wishes.nodes is None else wishes.nodes, fake=False)
    return real + current.lacking(wishes.fake_nodes, fake=True)


def _adjust(folder: Folder, running: Config, wishes: Wishes) -> None:
    """Nodes can be added to a running cluster. Other settings need a restart."""
    wanted = _granting(running, wishes)
    if changed := [name for name in ("ports", *wishes.settings) if getattr(wanted, name) != getattr(running, name)]:
        raise MkubeError(
            f'the cluster "{folder.name}" is running with other settings ({", ".join(changed).replace("_", " ")}); '
            f"run {folder.command('down')} first, which keeps its data"
        )
    if added := _new_nodes(running, wishes, first_start=False):
        control.ask(folder, "add_nodes", nodes=list(map(asdict, added)))


def _start_daemon(folder: Folder, wishes: Wishes, *, foreground: bool) -> "subprocess.Popen[bytes]":
    from minikube.runtime.cgroups import scope_command

    reading, writing = os.pipe()
    arguments = [str(folder.home), folder.name, str(writing), *wishes.ports]
    with (
        open(reading, "rb") as verdicts,
        open(os.open(folder.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)) as log,
    ):
        try:
            daemon = subprocess.Popen(
                [*scope_command(), sys.executable, "-P", "-m", "minikube.cluster.main", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=None if foreground else log,
                pass_fds=[writing],
                cwd="/",
                start_new_session=True,
            )
        finally:
            os.close(writing)
        try:
            verdict = json.loads(verdicts.readline() or "{}")
        except KeyboardInterrupt:
            daemon.terminate()
            daemon.wait()
            raise
    if verdict.get("ready"):
        return daemon
    code = daemon.wait()
    last_words = folder.log.read_bytes()[-LOG_BYTES_SHOWN:].decode(errors="replace").strip().rpartition("\n")[2]
    raise MkubeError(verdict.get("error") or f"the daemon ended with code {code} as it started: {last_words}")


def _stop(folder: Folder) -> None:
    from minikube.runtime.machine import clean_up

    _end_daemon(folder)
    clean_up(folder.runtime)  # A daemon that was killed leaves its pods running.
    for leftover in (folder.api_socket, folder.control_socket):
        leftover.unlink(missing_ok=True)
    if folder.sockets != folder.path:
        with suppress(FileNotFoundError):
            folder.sockets.rmdir()


def _end_daemon(folder: Folder) -> None:
    from minikube.runtime import linux

    if (pid := control.daemon_pid(folder)) is None:
        return
    with suppress(ProcessLookupError), open(linux.pidfd_open(pid)) as handle:
        if control.daemon_pid(folder) != pid:  # It ended, and the number may be another's by now.
            return
        for request in (signal.SIGTERM, signal.SIGKILL):
            linux.pidfd_send_signal(handle.fileno(), request)
            if select.select([handle], [], [], STOP_SECONDS)[0]:
                return


def purge(folder: Folder) -> None:
    _empty(folder)
    if not (folder.path.is_symlink() or folder.path.is_mount()):  # Those are the user's own making.
        folder.path.rmdir()


def _empty(folder: Folder) -> None:
    """The settings become a mark that goes last, so that half a cluster is never resumed."""
    from minikube.runtime.removal import check_unmounted, remove_tree

    check_unmounted(folder.path)
    with suppress(FileNotFoundError):
        folder.config.rename(folder.purging)
    for entry in sorted(folder.path.iterdir(), key=lambda entry: entry == folder.purging):
        if entry.is_dir() and not entry.is_symlink():
            remove_tree(entry)
        else:
            entry.unlink()
