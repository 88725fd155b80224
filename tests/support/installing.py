"""Installing mkube as a user would, but with no network: its dependencies are borrowed from the tests' own."""

import shutil
import sys
import sysconfig

from tests.support.clusters import ROOT, run


def sources(folder):
    shutil.copytree(ROOT / "minikube", folder / "minikube", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


def install(requirement, venv, user=()):
    """Returns the mkube command. `user` goes before each command, to run it as somebody else."""
    run(*user, sys.executable, "-m", "venv", "--without-pip", venv)
    (packages,) = venv.glob("lib/python*/site-packages")
    # A folder named in a .pth file is searched, but its own .pth files, which lead to the checkout, are not read.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = venv / "bin/python"
    run(*user, python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "-I", requirement)
    assert run(python, "-P", "-c", "import minikube; print(minikube.__file__)").startswith(str(venv))
    return venv / "bin/mkube"
