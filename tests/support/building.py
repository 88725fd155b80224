"""Building images with the mkube command, and looking at the result."""

import os
import stat
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from minikube.images.store import ImageStore
from minikube.runtime import linux, overlay
from tests.support.clusters import IMAGES, MKUBE, run


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def mounted(image):
    with tempfile.TemporaryDirectory() as scratch:
        linux.mount("tmpfs", scratch, "tmpfs")
        try:
            upper, work, root = folders = [f"{scratch}/{name}" for name in ("upper", "work", "root")]
            for folder in folders:
                os.mkdir(folder)
            overlay.mount(image.layers, upper, work, root, 0)
            yield Path(root)
        finally:
            linux.unmount(scratch)


def listing(image):
    """The mode, owners and content of each of its files."""
    found = {}
    with mounted(image) as root:
        for path in root.rglob("*"):
            status = path.lstat()
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            name = f"/{path.relative_to(root)}"
            found[name] = stat.filemode(status.st_mode), status.st_uid, status.st_gid, content
    return found


@dataclass(frozen=True)
class Builder:
    """`builder("FROM busybox ...", "--no-cache")` builds the folder `context` as `app`, and returns the process."""

    home: Path
    context: Path
    launcher: tuple = MKUBE

    @property
    def env(self):
        return {"MKUBE_HOME": str(self.home)}

    @property
    def command(self):
        return [*self.launcher, "image", "build", "-t", "app", self.context]

    def load_busybox(self):
        run(*self.launcher, "image", "load", IMAGES / "busybox.tar", env=self.env)

    def __call__(self, dockerfile=None, *flags, env=None):
        if dockerfile is not None:
            write(self.context, {"Dockerfile": dockerfile})
        return run(*self.command, *flags, env=self.env | (env or {}), check=False)

    def ok(self, *arguments, **options):
        """What it showed of its progress."""
        done = self(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def error(self, *arguments, **options):
        done = self(*arguments, **options)
        assert done.returncode == 1, done.stderr
        return done.stderr.replace(f"{self.context}/", "")

    def image(self, name="app"):
        return ImageStore(self.home / "images").lookup(name)

    def read(self, path):
        with mounted(self.image()) as root:
            return (root / path.lstrip("/")).read_text()

    def stored(self):
        """Every file and folder of the image cache."""
        return {f"{top}/{name}" for top, folders, files in os.walk(self.home / "images") for name in folders + files}
