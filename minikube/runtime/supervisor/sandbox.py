"""Becoming a pod's pause process."""

import os
import socket
from contextlib import suppress
from typing import NoReturn

from minikube import pause
from minikube.runtime import files, linux, processes
from minikube.runtime.errors import StartError
from minikube.runtime.spec import SandboxSpec
from minikube.runtime.supervisor import confine
from minikube.runtime.supervisor.children import Ready, report_ready, unshare

# As containerd sets them: anybody in a pod may listen on a low port, and ping.
_NETWORK_DEFAULTS = {"net/ipv4/ip_unprivileged_port_start": "0", "net/ipv4/ping_group_range": "0 2147483647"}
_IPC_SYSCTLS = ("kernel/shm", "kernel/msg", "kernel/sem", "fs/mqueue/")


def make_bare_mounts(anywhere: str) -> int:
    """A mount namespace with nothing in it but /pause and the node's /dev/shm.

    Each pause lives in a copy, so that /proc/1/root in a pod leads to none of the machine's files.
    """
    own, proc = os.open("/proc/self/ns/mnt", os.O_RDONLY), os.open("/proc/self", os.O_PATH)
    linux.unshare(linux.CLONE_NEWNS)
    linux.mount("tmpfs", anywhere, "tmpfs", linux.MS_NOSUID | linux.MS_NODEV, "mode=755")
    os.chdir(anywhere)
    # Being unreadable, it runs undumpable: the pod's containers cannot trace it.
    with open(os.open("pause", os.O_WRONLY | os.O_CREAT, 0o111), "wb") as program:
        program.write(pause.program())
    os.makedirs("dev/shm")
    _mount_shm("dev/shm")
    linux.pivot_to_working_folder()
    root = os.open("/", os.O_PATH)
    linux.restrict_tree(root, linux.MS_RDONLY)
    bare = os.open("ns/mnt", os.O_RDONLY, dir_fd=proc)
    linux.setns(own, linux.CLONE_NEWNS)
    for fd in (own, proc, root):
        os.close(fd)
    return bare


def become_pause(spec: SandboxSpec, bare_mounts: int, report: socket.socket) -> NoReturn:
    pid = processes.own_pid()
    if not spec.node_ipc:
        unshare(linux.CLONE_NEWIPC)
    if not spec.node_network:
        unshare(linux.CLONE_NEWNET | linux.CLONE_NEWUTS)
        socket.sethostname(spec.hostname[:64])
        linux.raise_loopback()
        for name, value in _NETWORK_DEFAULTS.items():
            with suppress(OSError):  # Without root, not all of those groups exist.
                files.write(f"/proc/sys/{name}", value)
    for name, value in spec.sysctls.items():
        _set_sysctl(spec, name, value)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(nowhere, fd)
    linux.setns(bare_mounts, linux.CLONE_NEWNS)
    unshare(linux.CLONE_NEWNS)
    if not spec.node_ipc:
        _mount_shm("/dev/shm")
    processes.close_all_but(report.fileno())
    confine.limit_bounding_set(0)
    linux.capset(0)
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    report_ready(report, Ready(pid))
    os.execve("/pause", ["/pause"], {})


def _mount_shm(target: str) -> None:
    linux.mount("shm", target, "tmpfs", linux.MS_INERT, "mode=1777,size=65536k")


def _set_sysctl(spec: SandboxSpec, name: str, value: str) -> None:
    # Either separator may be used; the other is then part of a name, as in net/ipv4/conf/eth0.7/forwarding.
    dotted = "." in name.partition("/")[0]
    path = name.translate(str.maketrans("./", "/.")) if dotted else name
    own_network = path.startswith(("net/", "kernel/domainname")) and not spec.node_network
    own_ipc = path.startswith(_IPC_SYSCTLS) and not spec.node_ipc
    if ".." in path or not (own_network or own_ipc):
        raise StartError(f"the sysctl {name} is in no namespace of the pod's own, so it would affect others")
    try:
        files.write(f"/proc/sys/{path}", value)
    except OSError as error:
        raise StartError(f"cannot set the sysctl {name} to {value!r}: {error.strerror}") from None
