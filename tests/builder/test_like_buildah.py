"""Each of the Dockerfiles here gives the same files, modes, owners and configuration as it does with buildah.

A comment `# flags:` in one gives options for both builders, and `# ignore:` the lines of its ignore file.
"""

import bz2
import gzip
import lzma
import re
import shutil
import tarfile
import threading
from dataclasses import asdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from benchmarks import buildah
from minikube.images.store import ImageStore
from tests.support.building import Builder, listing, write
from tests.support.clusters import IMAGES, run
from tests.support.images import entry, folder, symlink, tar

DOCKERFILES = sorted(Path(__file__).with_name("dockerfiles").glob("*.Dockerfile"))
ARCHIVE = tar(
    folder("top", 0o750, uid=33, gid=34),
    entry("top/file", "packed", mode=0o640, uid=5, gid=6),
    entry("top/hard", type=tarfile.LNKTYPE, linkname="top/file", mode=0o640, uid=5, gid=6),
    symlink("top/soft", "file"),
    entry("top/pipe", type=tarfile.FIFOTYPE),
    entry("implied/file", "in a folder that has no entry"),
)
FILES = {
    "hello.txt": "hello\n",
    "with space.txt": "space\n",
    "run.sh": "#!/bin/sh\n",
    "app/main.py": "import lib\n",
    "app/.hidden": "",
    "app/README.md": "read me\n",
    "app/NOTES.md": "notes\n",
    "app/lib/util.py": "pass\n",
    "app/lib/data.bin": bytes(range(256)),
    "private/inner/key": "key\n",
    "archives/plain.tar": ARCHIVE,
    "archives/packed.tar.gz": gzip.compress(ARCHIVE),
    "archives/packed.tar.bz2": bz2.compress(ARCHIVE),
    "archives/other.tar.xz": lzma.compress(tar(entry("other", "other"))),
    "archives/text.gz": gzip.compress(b"only compressed"),
}
# What buildah leaves in an image of its own mount points.
MOUNT_POINTS = {"/dev", "/proc", "/sys", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    top = tmp_path_factory.mktemp("like-buildah")
    context = top / "context"
    write(context, FILES | {"../token": "a secret"})
    for name, mode in {"run.sh": 0o755, "private/inner": 0o700, "private/inner/key": 0o600}.items():
        (context / name).chmod(mode)
    shutil.chown(context / "app/main.py", 1000, 1000)
    (context / "links").mkdir()
    for name, target in {"to-hello": "../hello.txt", "absolute": "/etc/passwd", "dangling": "nowhere"}.items():
        (context / "links" / name).symlink_to(target)
    builder = Builder(top / "home", context)
    builder.load_busybox()
    return builder


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    command = buildah.command(tmp_path_factory.mktemp("buildah"))
    run(*command, "pull", f"docker-archive:{IMAGES}/busybox.tar")
    return command


@pytest.fixture(scope="module")
def server(builder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=builder.context)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def comment(dockerfile, name):
    return "".join(re.findall(rf"^# {name}: (.*)", dockerfile.read_text(), re.MULTILINE)).split()


@pytest.mark.parametrize("dockerfile", DOCKERFILES, ids=lambda path: path.stem)
async def test_a_dockerfile_gives_what_buildah_gives(dockerfile, builder, peer, server, tmp_path, monkeypatch):
    monkeypatch.chdir(builder.context)
    monkeypatch.setenv("FROM_VARIABLE", "another secret")
    write(builder.context, {".dockerignore": "\n".join(comment(dockerfile, "ignore"))})
    flags = "-f", dockerfile, "--build-arg", f"SERVER={server}", *comment(dockerfile, "flags")
    run(*peer, *buildah.BUILD, "--identity-label=false", *flags, "-t", f"docker-archive:{tmp_path}/peer.tar", ".")
    [theirs] = await ImageStore(builder.home / "images").load(tmp_path / "peer.tar")

    builder.ok(None, *flags)

    assert asdict(builder.image().config) == asdict(theirs.config)
    our_files, their_files = listing(builder.image()), listing(theirs)
    names = sorted((our_files.keys() | their_files.keys()) - (MOUNT_POINTS - our_files.keys()))
    pairs = {name: (our_files.get(name), their_files.get(name)) for name in names}
    assert not {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
