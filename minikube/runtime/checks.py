"""What this machine lacks for running pods, and the fix for each."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from minikube import pause

_OLDEST_KERNEL = (5, 12)


class MissingFeature(NamedTuple):
    name: str
    problem: str  # What is missing, and what is lost by that.
    fix: str
    fatal: bool  # No pod can run.


def check_machine(folder: Path) -> list[MissingFeature]:
    """Tries what a container needs, in a child and on the file system of `folder`. Takes some milliseconds."""
    if sys.platform != "linux":
        return [
            MissingFeature("linux", f"pods need Linux, and this is {sys.platform}", "use a Linux VM, or WSL 2", True)
        ]
    system = os.uname()
    if system.machine not in pause.ARCHITECTURES:
        return [
            MissingFeature("processor", f"{system.machine} is not supported", "use an x86_64 or aarch64 machine", True)
        ]
    if tuple(int(part) for part in system.release.replace("-", ".").split(".")[:2]) < _OLDEST_KERNEL:
        return [MissingFeature("kernel", f"Linux {system.release} is too old", "use Linux 5.12 or later", True)]
    return [*_try_container(folder), *_check_ids(), *_check_cgroups()]


def _try_container(folder: Path) -> Iterator[MissingFeature]:
    from minikube.runtime import users  # Here, as it loads only on Linux.

    existing = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.is_dir())
    with tempfile.TemporaryDirectory(dir=existing if os.access(existing, os.W_OK) else None) as scratch:
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.write(writing, _first_failure(scratch).encode())
            finally:
                os._exit(0)
        os.close(writing)
        os.waitpid(child, 0)
        with open(reading) as answer:
            step, _, cause = answer.read().partition(" ")
    if step == "namespaces":
        yield MissingFeature(step, f"namespaces cannot be made or used ({cause})", users.namespace_fix(), True)
    elif step == "overlayfs":
        yield MissingFeature(step, f"overlayfs cannot be mounted ({cause})", "sudo modprobe overlay", True)
    elif step == "disk":
        problem = f"overlayfs cannot write to the file system of {existing}, so what containers write takes memory"
        yield MissingFeature(step, problem, "set MKUBE_HOME to a folder on ext4, XFS or Btrfs", False)


def _first_failure(scratch: str) -> str:
    """In a child, whose mounts end with it."""
    from minikube.runtime import files, linux, users

    def overlay() -> None:
        os.chdir(scratch)
        for name in ("lower", "upper", "work"):
            os.mkdir(name)
        linux.mount("overlay", "work", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work,userxattr,volatile")

    step = "namespaces"
    try:
        if not users.is_root():
            uid, gid = os.geteuid(), os.getegid()
            linux.unshare(linux.CLONE_NEWUSER)
            for name, text in (("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1")):
                files.write(f"/proc/self/{name}", text)
        linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWNET | linux.CLONE_NEWIPC | linux.CLONE_NEWUTS)
        linux.mount("", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
        linux.mount("sysfs", "/sys", "sysfs", linux.MS_NO_SUID_DEV_EXEC | linux.MS_RDONLY)
        step = "overlayfs"
        try:
            overlay()
        except OSError:
            linux.mount("tmpfs", scratch, "tmpfs")
            overlay()
            return "disk"
    except OSError as error:
        return f"{step} {error.strerror}"
    return ""


def _check_ids() -> Iterator[MissingFeature]:
    from minikube.runtime import users

    if users.is_root() or users.has_subordinate_ids():
        return
    fixes = []
    if not shutil.which("newuidmap"):
        fixes.append("install newuidmap (sudo apt-get install uidmap)")
    if not (users.subordinate_range("/etc/subuid") and users.subordinate_range("/etc/subgid")):
        fixes.append('sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 "$USER"')
    problem = "you have no subordinate ids, so a program that switches user, as nginx does, fails in a container"
    yield MissingFeature("subordinate ids", problem, ", and ".join(fixes), False)


def _check_cgroups() -> Iterator[MissingFeature]:
    from minikube.runtime import cgroups

    if cgroups.why_unusable(cgroups.current()) and not cgroups.scope_command():
        yield missing_cgroups()


def missing_cgroups() -> MissingFeature:
    from minikube.runtime import cgroups

    base = cgroups.current()
    problem = cgroups.why_unusable(base) or "the cluster has no cgroups"
    unified = cgroups.UNIFIED in base.folders
    fix = "run mkube in a systemd unit or scope with Delegate=yes" if unified else "run as root, or use cgroup v2"
    lost = "CPU limits are not enforced, memory limits are only checked once a second, and usage is not measured"
    return MissingFeature("cgroups", f"{problem}: {lost}", fix, False)
