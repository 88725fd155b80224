import os
import struct
import tarfile

import pytest

from minikube.images.image import ImageError
from tests.support.images import Built, entry, folder, hard_link, symlink, tar


def listing(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*"))


async def test_whiteouts_hide_only_what_lower_layers_made(load):
    lower = tar(entry("a/gone"), entry("a/kept"), entry("b/old"), entry("b/sub/old"), entry("c/deep/file"))
    upper = tar(entry("a/.wh.gone"), entry("b/sub/new"), entry("b/.wh..wh..opq"), entry("b/new"), entry(".wh.c"))

    assert listing(await load(lower, upper)) == ["a", "a/kept", "b", "b/new", "b/sub", "b/sub/new"]


async def test_owners_modes_times_links_and_capabilities_survive(load):
    capability = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
    headers = {"SCHILY.xattr.security.capability": capability.decode(), "SCHILY.xattr.user.overlay.opaque": "y"}
    lower = tar(
        folder("home", 0o2750, uid=7, gid=8, mtime=1000),
        entry("home/ping", "x", uid=5, gid=6, mode=0o4755, mtime=2000, pax_headers=headers),
        entry("pipe", type=tarfile.FIFOTYPE),
        entry("disk", type=tarfile.BLKTYPE, devmajor=8),
    )

    root = await load(lower, tar(hard_link("same", "home/ping")))

    home, ping = (root / "home").stat(), (root / "same").stat()
    assert (home.st_mode, home.st_uid, home.st_gid, home.st_mtime) == (0o42750, 7, 8, 1000)
    assert (ping.st_mode, ping.st_uid, ping.st_gid, ping.st_mtime, ping.st_nlink) == (0o104755, 5, 6, 2000, 2)
    assert os.listxattr(root / "same") == ["security.capability"]
    assert os.getxattr(root / "same", "security.capability") == capability
    assert (root / "pipe").is_fifo() and not (root / "disk").exists()


async def test_entries_follow_the_images_own_links_and_replace_other_kinds(load):
    lower = tar(folder("usr/lib"), symlink("lib", "/usr/lib"), entry("was-file"), entry("was-folder/x"))
    upper = tar(entry("/lib/new.so"), folder("was-file"), entry("was-folder", "now a file"))

    root = await load(lower, upper, b"")

    assert (root / "usr/lib/new.so").exists() and (root / "was-file").is_dir()
    assert (root / "was-folder").read_text() == "now a file"


async def test_a_link_may_climb_past_the_root_on_its_way_to_something_of_the_image(load):
    links = symlink("bin/tool", "../../../opt/tool"), symlink("etc/mtab", "../../proc/mounts")

    root = await load(tar(*links, entry("opt/tool")))

    assert os.readlink(root / "bin/tool") == "../../../opt/tool" and (root / "etc/mtab").is_symlink()


async def test_a_layer_cannot_reach_outside_its_root(load, leftovers, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "victim").write_text("untouched")
    climb = "../" * 20 + str(outside)

    for entries in [
        [entry(f"{climb}/victim", "changed")],
        [entry("a/../../victim")],
        [symlink("out", str(outside)), entry("out/victim", "changed")],
        [symlink("out", str(outside)), entry("out/.wh.victim")],
        [symlink("out", climb)],
        [folder(str(outside)), symlink("out", climb), entry("out/victim", "changed")],
        [symlink("top", "/"), symlink("up", "top/.."), entry("up/victim")],
        [hard_link("link", f"{climb}/victim")],
        [symlink("out", str(outside)), hard_link("link", "out/victim")],
        [entry(".wh...")],
        [symlink(".", str(outside))],
    ]:
        with pytest.raises(ImageError, match="points outside the image's root"):
            await load(tar(*entries))
        assert leftovers() == []

    await load(tar(symlink("file", f"{outside}/victim"), entry("file", "changed", mode=0o777)))
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("victim", "untouched")]


async def test_broken_layers_are_refused(load, leftovers):
    whole = tar(entry("file", "x" * 5000))
    loop = tar(symlink("a", "b"), symlink("b", "a"), entry("a/file"))

    for layer in (
        whole[:3000],
        b"not a tar archive" * 100,
        loop,
        tar(hard_link("a", "missing")),
        tar(entry("d/" * 999)),
    ):
        with pytest.raises(ImageError, match=r"corrupt or cut off|cannot unpack"):
            await load(tar(entry("sound")), layer)
        assert leftovers() == []


async def test_a_layer_must_be_what_the_configuration_names(store, leftovers, tmp_path):
    archive = Built([tar(entry("file", "honest"))]).docker_archive("test")
    (tmp_path / "image.tar").write_bytes(archive.replace(b"honest", b"forged"))

    with pytest.raises(ImageError, match="does not match that digest"):
        await store.load(tmp_path / "image.tar")
    assert leftovers() == []
