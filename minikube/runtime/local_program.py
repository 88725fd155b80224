"""Preparing this process to become a program of the user's, in a mount namespace that it has to itself."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from minikube.runtime import files, linux, processes
from minikube.runtime.errors import RuntimeFailure


def use_dns(scratch: str, resolv_conf: str) -> None:
    bind_text(scratch, "/etc/resolv.conf", resolv_conf)
    with suppress(FileNotFoundError):  # systemd-resolved and mDNS would get cluster.local before DNS does.
        others = [line for line in files.read("/etc/nsswitch.conf").splitlines() if not line.startswith("hosts:")]
        bind_text(scratch, "/etc/nsswitch.conf", "\n".join([*others, "hosts: files dns\n"]))


def bind_text(scratch: str, path: str, text: str) -> None:
    """Show this text at a path. The path may be a dangling link."""
    source = f"{scratch}/cover-{os.getpid()}"
    files.write(source, text)
    try:
        os.chmod(source, 0o644)
        linux.attach_tree(linux.clone_tree(source), os.open(path, os.O_PATH | os.O_NOFOLLOW))
    except OSError as error:
        raise RuntimeFailure(f"cannot put the cluster's settings over {path}: {error.strerror}") from None
    finally:
        os.unlink(source)


def make_private_folder(path: Path) -> None:
    """Make an empty folder in memory. Its parent is replaced by a tmpfs that shows all the rest that it held."""
    parent = path.parent.resolve()
    machines = os.open(parent, os.O_RDONLY | os.O_DIRECTORY)
    entries = [entry for entry in os.scandir(machines) if entry.name != path.name]
    linux.mount("tmpfs", str(parent), "tmpfs", linux.MS_NOSUID | linux.MS_NODEV, "mode=755")
    path.mkdir()
    for entry in entries:
        shown = parent / entry.name
        with suppress(FileNotFoundError, PermissionError):  # It has just gone, or is not this user's to see.
            if entry.is_symlink():
                shown.symlink_to(os.readlink(entry.name, dir_fd=machines))
            else:
                with linux.closing(linux.clone_tree(entry.name, at=machines)) as tree:
                    shown.mkdir() if entry.is_dir() else shown.touch()
                    with linux.closing(os.open(shown, os.O_PATH)) as place:
                        linux.attach_tree(tree, place)
    os.close(machines)


def become(argv: Sequence[str]) -> NoReturn:
    processes.restore_signals()
    try:
        os.execvp(argv[0], list(argv))
    except OSError as error:
        raise RuntimeFailure(f"cannot run {argv[0]}: {error.strerror}") from None
