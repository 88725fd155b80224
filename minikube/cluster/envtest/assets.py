"""The folder that KUBEBUILDER_ASSETS names."""

import hashlib
import os
import shlex
import shutil
import sys
from pathlib import Path

from minikube.cluster.folder import default_home


def write(*, controllers: bool) -> Path:
    """Each installation and option has its own folder, so that suites which run at once do not change each other's."""
    root = default_home() / "envtest"
    python = [sys.executable, "-P", "-m"]
    path = os.pathsep.join(each for each in os.get_exec_path() if not Path(each).is_relative_to(root))
    kubectl = shutil.which("kubectl", path=path)
    commands = {
        "etcd": [sys.executable, "-I", "-S", str(Path(__file__).with_name("etcd.py"))],
        "kube-apiserver": [*python, f"{__package__}.main", *(["--controllers"] if controllers else [])],
        "kubectl": [os.path.abspath(kubectl)] if kubectl else [*python, "minikube"],
    }
    folder = root / hashlib.sha256(repr(commands).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    for name, command in commands.items():
        if not (folder / name).exists():
            draft = folder / f".{name}-{os.getpid()}"
            draft.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            draft.chmod(0o755)
            draft.replace(folder / name)
    return folder
