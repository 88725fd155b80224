"""buildah, the peer of mkube's builder, with all its state in one folder."""

import shutil
from pathlib import Path

from minikube.api.errors import MkubeError

_LIMITS = "--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"  # Its defaults need CAP_SYS_RESOURCE.
# chroot isolation is buildah's quickest, and makes no cgroups. Docker's format keeps SHELL, HEALTHCHECK and ONBUILD.
BUILD = ("build", "--layers", "--format=docker", "--isolation=chroot", "--network=host", *_LIMITS)


def command(folder: Path) -> list[str]:
    """What to put before buildah's arguments. Its mounts end with each command."""
    if not (found := shutil.which("buildah")):
        raise MkubeError("buildah is not on PATH; scripts/setup --tests installs it")
    prefix = Path(found).resolve().parents[1]
    (config := folder / ".config/containers").mkdir(parents=True, exist_ok=True)
    shutil.copy(prefix / "etc/containers/policy.json", config)
    (config / "containers.conf").write_text(f'[engine]\nhelper_binaries_dir = ["{prefix}/lib/podman"]\n')
    settings = f"HOME={folder}", f"TMPDIR={folder}", f"CONTAINERS_CONF={config}/containers.conf"
    storage = f"--root={folder}/root", f"--runroot={folder}/run", "--storage-driver=overlay"
    private = 'mount -t tmpfs lib /var/lib && exec "$@"'  # It keeps a cache there, whatever its options say.
    return ["unshare", "--mount", "sh", "-c", private, "sh", "env", *settings, found, *storage]
