"""Copying a cluster's volumes, whose files may belong to any user."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from minikube.api.errors import MkubeError
from minikube.runtime import linux, users
from minikube.runtime.launch import python_command

PR_SET_PDEATHSIG = 1


def copy(source: Path, target: Path) -> None:
    """With owners, modes and links, sharing blocks where the file system can."""
    if not any(source.glob("*")):
        target.mkdir()
        return
    # If the folder is a link, the copy must still hold the data and not the link.
    command = python_command(__name__, str(os.getpid()), os.path.realpath(source), str(target))
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0] or f"cp ended with code {done.returncode}"
        raise MkubeError(f"cannot copy the volumes, so nothing was changed: {reason}")


def main() -> None:
    parent, source, target = sys.argv[1:]
    try:
        users.become_root()  # The files may belong to subordinate ids.
    except MkubeError as error:
        sys.exit(str(error))
    linux.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # A copy that outlived its parent would only fill the disk.
    if os.getppid() == int(parent):
        os.execvp("cp", ["cp", "--archive", "--reflink=auto", "--", source, target])


def flush(folder: Path) -> None:
    """Make a copy survive a power cut. Pods need not wait for this."""
    if any(folder.iterdir()) and subprocess.run(["sync", "--file-system", folder], capture_output=True).returncode:
        raise MkubeError(f"cannot write {folder} out, so nothing was changed; check the disk and its free space")
