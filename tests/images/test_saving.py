"""`mkube image tag` and `save`."""

import json
import os
import struct
import tarfile
import tempfile
from pathlib import Path

import pytest

from benchmarks import buildah
from minikube.images.image import ImageError
from minikube.images.store import ImageStore
from tests.support.building import Builder, listing, mounted
from tests.support.clusters import IMAGES, MKUBE, run
from tests.support.images import Built, entry, folder, hard_link, read_archive, tar
from tests.support.registry import running_registry
from tests.support.unprivileged import UID, as_user

CAPABILITY = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
ODD_FILES = tar(
    folder("private", 0o700, uid=7, gid=8),
    entry(
        "private/ping", "x", uid=5, mode=0o4711, pax_headers={"SCHILY.xattr.security.capability": CAPABILITY.decode()}
    ),
    hard_link("same", "private/ping"),
    entry("é" * 120, mode=0),
    entry("pipe", type=tarfile.FIFOTYPE),
    entry("old/file"),
    entry("gone"),
)
DOCKERFILE = """\
FROM base
RUN rm -r /old /gone && mkdir /old && echo new > /old/new && chown 9:10 /old/new
ENV A="b c"
LABEL team=shop
EXPOSE 80
VOLUME /data
STOPSIGNAL SIGINT
HEALTHCHECK CMD true
WORKDIR /old
USER 9
ENTRYPOINT ["cat"]
CMD ["new"]
"""


@pytest.fixture
def base():
    busybox = read_archive(IMAGES / "busybox.tar")
    return Built([*busybox.layers, ODD_FILES], busybox.run)


def built_and_saved(work, base, launcher):
    """`base` is loaded, `app` is built from it, and each is saved as NAME.tar."""
    builder = Builder(work / "home", work / "context", launcher)
    (work / "given.tar").write_bytes(base.docker_archive("base"))
    run(*launcher, "image", "load", work / "given.tar", env=builder.env)
    builder.ok(DOCKERFILE)
    for name in ("base", "app"):
        run(*launcher, "image", "save", name, "-o", work / f"{name}.tar", env=builder.env)
    return builder


async def test_buildah_and_load_read_back_the_same_image_with_or_without_root(base, tmp_path, store, docker_config):
    original = built_and_saved(tmp_path, base, MKUBE)
    with tempfile.TemporaryDirectory() as users:
        os.chown(users, UID, UID)
        built_and_saved(Path(users), base, (*as_user(), *MKUBE))
        for archive in (f"{each}/{name}.tar" for each in (tmp_path, users) for name in ("base", "app")):
            [loaded] = await store.load(Path(archive))
            wanted = original.image(loaded.name)
            assert (listing(loaded), loaded.config) == (listing(wanted), wanted.config)
            with mounted(loaded) as root:
                assert (root / "same").stat().st_nlink == 2
                assert os.getxattr(root / "same", "security.capability") == CAPABILITY

    docker_config.write_text("{}")
    peer = buildah.command(tmp_path / "buildah")
    container = run(*peer, "from", "-q", f"oci-archive:{tmp_path}/app.tar").strip()
    run(*peer, "commit", "--squash", "--format=docker", container, f"docker-archive:{tmp_path}/flat.tar:flat")
    [flat] = await store.load(tmp_path / "flat.tar")
    assert listing(flat) == listing(original.image())
    settings = json.loads(run(*peer, "inspect", container))["OCIv1"]["config"]
    assert (settings["User"], settings["Cmd"], settings["Labels"]["team"]) == ("9", ["new"], "shop")


async def test_pulled_images_are_saved_with_their_names_and_a_common_base_once(store, tmp_path):
    big = tar(entry("big", os.urandom(2**23)), entry("gone"))
    with running_registry(tmp_path) as registry:
        images = [Built([big, tar(entry(name), entry(".wh.gone"))], {"Cmd": [name]}) for name in "ab"]
        pulled = [await store.pull(registry.push(name, image)) for name, image in zip("ab", images, strict=True)]
    with (tmp_path / "both.tar").open("wb") as file:
        store.save([each.name for each in pulled], file)

    loaded = await ImageStore(tmp_path / "other").load(tmp_path / "both.tar")

    assert [(i.name, i.config, listing(i)) for i in loaded] == [(i.name, i.config, listing(i)) for i in pulled]
    assert sorted(listing(loaded[0])) == ["/a", "/big"] and (tmp_path / "both.tar").stat().st_size < 2**23 * 1.1


@pytest.mark.parametrize(("name", "cause"), [("nope", "there is no image"), ("host", "this machine's own folders")])
def test_a_failed_save_leaves_the_file_as_it_was(tmp_path, name, cause):
    (output := tmp_path / "kept.tar").write_text("kept")

    done = run(*MKUBE, "image", "save", name, "-o", output, env={"MKUBE_HOME": f"{tmp_path}/home"}, check=False)

    assert (done.returncode, output.read_text(), sorted(os.listdir(tmp_path))) == (1, "kept", ["home", "kept.tar"])
    assert cause in done.stderr


async def test_a_tag_outlives_the_name_that_it_was_made_from(load, store):
    await load(tar(entry("file")), name="first")

    assert store.tag("first", "second:v2").id == store.lookup("first").id
    await store.remove("first")

    assert list(listing(store.lookup("second:v2"))) == ["/file"]
    for source, target, cause in [
        ("first", "third", "there is no image"),
        ("second:v2", "host", "built in"),
        ("host", "mine", "built in"),
        ("second:v2", f"third@sha256:{'0' * 64}", "has a digest"),
    ]:
        with pytest.raises(ImageError, match=cause):
            store.tag(source, target)
