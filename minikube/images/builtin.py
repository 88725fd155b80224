"""The two images that need no registry: `host`, which is this machine's programs, and Kubernetes' pause."""

import hashlib
import os
import re
import shutil
import stat
import sys
import sysconfig
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from minikube import __version__, pause
from minikube.images.image import Config
from minikube.images.reference import Reference

HOST, PAUSE = "docker.io/library/host:latest", "registry.k8s.io/pause:3.10"

_PAUSE_NAME = re.compile(
    r"(registry\.k8s\.io|k8s\.gcr\.io|(gcr\.io|registry(\.cn-\w+)?\.aliyuncs\.com)/google[_-]containers"
    r"|(docker\.io|mcr\.microsoft\.com/oss|public\.ecr\.aws/eks-distro)/kubernetes|docker\.io/rancher)"
    r"/(mirrored-)?pause(-amd64|-arm64)?:(latest|go|v?\d[\d.]*)"
)
_SYSTEM = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
# What programs need of /etc. Nothing here is secret or about this machine's users.
_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "protocols", "services"),
    *("mime.types", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust/extracted", "pki/tls/cert.pem"),
)
_WRITTEN_ETC = {
    "passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
    "group": "root:x:0:\nnogroup:x:65534:\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


class Recipe(NamedTuple):
    tree: str  # Its name in the cache, which changes with whatever goes into it.
    fill: Callable[[Path], None]
    config: Config
    machine_folders: Sequence[str] = ()


def find(reference: Reference) -> Recipe | None:
    if str(reference) == HOST:
        return _host()
    return _pause() if _PAUSE_NAME.fullmatch(str(reference)) else None


def _tree_name(*ingredients: object) -> str:
    """With the boot's id: these trees are not synced to disk, so none is trusted after a power failure."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return hashlib.sha256(repr((__version__, boot, ingredients)).encode()).hexdigest()


def _make_mount_points(root: Path) -> None:
    """So that each container need not make them in its own layer."""
    for name in ("proc", "sys", "dev", "etc", "run/secrets/kubernetes.io/serviceaccount", "var"):
        (root / name).mkdir(parents=True, exist_ok=True)
    (root / "var/run").symlink_to("/run")
    for name in ("hosts", "hostname", "resolv.conf"):
        (root / "etc" / name).touch()


def _open_to_all(folder: str | Path) -> None:
    """Whatever our umask, a container may run as any user."""
    os.chmod(folder, 0o755)
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                _open_to_all(entry.path)
            elif not entry.is_symlink():
                os.chmod(entry.path, 0o755 if entry.stat().st_mode & 0o100 else 0o644)


@cache
def _pause() -> Recipe:
    def fill(root: Path) -> None:
        (root / "pause").write_bytes(pause.program())
        (root / "pause").chmod(0o755)
        _make_mount_points(root)
        _open_to_all(root)

    return Recipe(_tree_name(pause.program()), fill, Config(entrypoint=("/pause",), user="65535:65535"))


@cache
def _host() -> Recipe:
    folders = _machine_folders()
    changed = [os.stat(path).st_mtime for path in (sys.executable, "/etc/ld.so.cache") if os.path.exists(path)]
    path = f"{sys.prefix}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    env = {"PATH": path if _python_is_elsewhere() else f"/opt/python/bin:{path}", "LANG": "C.UTF-8"}
    config = Config(cmd=("sh",), env=env | {"PYTHONUNBUFFERED": "1"})
    return Recipe(_tree_name(sys.prefix, folders, changed), _fill_host, config, folders)


def _python_is_elsewhere() -> bool:
    return not Path(sys.prefix).is_relative_to("/usr")


def _machine_folders() -> tuple[str, ...]:
    """/usr, and of a Python that lives elsewhere only the libraries: its prefix may be a home or a project."""
    system = [f"/{name}" for name in _SYSTEM if os.path.isdir(f"/{name}") and not os.path.islink(f"/{name}")]
    interpreter = Path(sys.executable).resolve()
    libraries = [str(interpreter.parent.parent / sys.platlibdir), *map(sysconfig.get_path, ("stdlib", "purelib"))]
    folders = ["/usr", *system]
    for folder in libraries:
        if os.path.isdir(folder) and not any(map(Path(folder).is_relative_to, folders)):
            folders.append(folder)
    return tuple(folders)


def _fill_host(root: Path) -> None:
    _make_mount_points(root)
    for name in ("root", "home", "tmp", "var/tmp", "var/log", *_machine_folders()):
        (root / name.lstrip("/")).mkdir(parents=True, exist_ok=True)
    for name in _SYSTEM:
        if os.path.islink(f"/{name}"):
            (root / name).symlink_to(os.readlink(f"/{name}"))
    for name in _ETC:
        if os.path.lexists(f"/etc/{name}"):
            (root / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
            _copy_public(f"/etc/{name}", root)
    for name, text in _WRITTEN_ETC.items():
        (root / "etc" / name).write_text(text)
    _add_python(root)
    _open_to_all(root)
    for name in ("tmp", "var/tmp"):
        (root / name).chmod(0o1777)


def _add_python(root: Path) -> None:
    interpreter = Path(sys.executable).resolve()
    if not interpreter.is_relative_to("/usr"):
        copy = root / interpreter.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(interpreter, copy)
    commands = root / (f"{sys.prefix.lstrip('/')}/bin" if _python_is_elsewhere() else "opt/python/bin")
    commands.mkdir(parents=True, exist_ok=True)
    for name in ("python", "python3"):
        with suppress(FileExistsError):
            (commands / name).symlink_to(interpreter)
    if sys.prefix != sys.base_prefix and _python_is_elsewhere():
        (commands.parent / "pyvenv.cfg").write_text(f"home = {interpreter.parent}\n")


def _copy_public(source: str, root: Path) -> None:
    """To the same path under `root`, if it exists and everybody may read it. Its folder must be there."""
    with suppress(FileNotFoundError):
        mode, target = os.lstat(source).st_mode, f"{root}{source}"
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(source), target)
        elif stat.S_ISDIR(mode) and mode & stat.S_IROTH:
            os.mkdir(target)
            for name in os.listdir(source):
                if not name.endswith(".gz"):  # Most of the alternatives are manual pages.
                    _copy_public(f"{source}/{name}", root)
        elif stat.S_ISREG(mode) and mode & stat.S_IROTH:
            shutil.copyfile(source, target)
