import io
import os
import struct
import tarfile
from pathlib import Path

import pytest
import zstandard

from minikube.images.image import ImageError
from minikube.images.unpack import decompressed
from tests.support.clusters import run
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


async def test_a_file_gets_its_own_owner_and_mode_whatever_its_folder_would_give_it(load):
    files = [entry("d/a"), folder("d", 0o2755, gid=8), entry("d/b"), entry("d/c", mode=0o666), entry("d/d", mode=0o666)]

    found = [
        (each.stat().st_gid, each.stat().st_mode & 0o7777) for each in sorted((await load(tar(*files))).glob("d/*"))
    ]

    assert found == [(0, 0o644), (0, 0o644), (0, 0o666), (0, 0o666)]


async def test_entries_follow_the_images_own_links_and_replace_other_kinds(load):
    lower = tar(folder("usr/lib"), symlink("lib", "/usr/lib"), entry("was-file"), entry("was-folder/x"))
    upper = tar(entry("/lib/new.so"), folder("was-file"), entry("was-folder", "now a file"))

    root = await load(lower, upper, b"")

    assert (root / "usr/lib/new.so").exists() and (root / "was-file").is_dir()
    assert (root / "was-folder").read_text() == "now a file"


async def test_a_link_may_dangle_and_climb(load):
    root = await load(tar(symlink("docs", "../x"), symlink("bin/tool", "../../../opt/tool"), hard_link("same", "docs")))

    assert [os.readlink(root / name) for name in ("docs", "bin/tool", "same")] == ["../x", "../../../opt/tool", "../x"]


async def test_a_path_that_leads_out_stays_in_the_root_as_under_containerd(load, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "victim").write_text("untouched")
    climb, before = "../" * 20 + str(outside), [each.stat() for each in (outside, outside / "victim")]

    for entries in [
        [entry(f"{climb}/victim", "changed")],
        [symlink("out", str(outside)), entry("out/victim", "changed")],
        [symlink("out", climb), entry("out/.wh.victim"), entry("out/.wh..wh..opq"), entry("out/victim", "changed")],
        [entry("out/a"), symlink("out", climb), entry("out/victim", "changed")],
        [folder("out/victim", mtime=5), symlink("out", str(outside)), entry("out/victim", "changed")],
        [symlink("top", "/"), symlink("up", "top/.."), entry(f"up{outside}/victim", "changed")],
        [symlink(".", str(outside)), symlink("..", str(outside)), entry(f"{outside}/victim", "changed")],
    ]:
        assert Path(f"{await load(tar(*entries))}{outside}/victim").read_text() == "changed"
    await load(tar(symlink("file", f"{outside}/victim"), entry("file", "changed", mode=0o777)))
    for entries in [
        [hard_link("link", f"{climb}/victim")],
        [symlink("out", str(outside)), hard_link("link", "out/victim")],
        [entry(".wh...")],
    ]:
        with pytest.raises(ImageError, match="cannot unpack"):
            await load(tar(*entries))

    assert [each.stat() for each in (outside, outside / "victim")] == before


@pytest.mark.parametrize("length", [512 + 5, 512 + 6, 1024, 1536])
async def test_an_archive_may_end_without_its_padding(load, length):
    assert (await load(tar(entry("file", "whole"))[:length]) / "file").read_text() == "whole"


async def test_the_other_oddities_that_containerd_accepts(load):
    lower = tar(entry("was-file"), entry("now-device"))
    upper = tar(
        entry("was-file/child"),
        entry("now-device", type=tarfile.CHRTYPE, devmajor=1),
        hard_link("same-device", "now-device"),
        entry("global", "11 a=value\n", type=tarfile.XGLTYPE),
        entry("old-folder/", type=tarfile.AREGTYPE),
        entry("ancient", mtime=-5),
        entry("distant", mtime=10**30),
    )

    sized = folder("sized", size=9999)[0].tobuf()  # No content follows a folder, whatever its size.

    root = await load(lower, sized + upper + b"trailing bytes")

    assert listing(root) == ["ancient", "distant", "old-folder", "sized", "was-file", "was-file/child"]
    assert (root / "old-folder").is_dir() and {(root / name).stat().st_mtime for name in ("ancient", "distant")} == {0}


@pytest.mark.parametrize("form", ["gnu", "0.0", "0.1", "1.0"])
async def test_gnu_tars_long_names_large_ids_and_sparse_files(load, tmp_path, form):
    (source := tmp_path / "source" / ("é" * 100)).mkdir(parents=True)
    with (source / "sparse").open("wb") as file:
        for piece in range(70):
            file.seek(piece * 2**15)
            file.write(b"data")
        file.truncate(2**22)
    (source / "link").symlink_to("t" * 200)
    flags = ["--format=gnu"] if form == "gnu" else ["--format=posix", f"--sparse-version={form}"]
    run("tar", "-cSf", tmp_path / "layer", *flags, "--owner=:3000000", "-C", source.parent, ".")

    copy = await load((tmp_path / "layer").read_bytes()) / source.name

    assert (copy / "sparse").read_bytes() == (source / "sparse").read_bytes()
    assert (os.readlink(copy / "link"), copy.stat().st_uid) == ("t" * 200, 3000000)


def test_zstd_may_begin_with_a_frame_to_skip():
    skipped = struct.pack("<2I", 0x184D2A50, 3) + b"abc"

    assert decompressed(io.BytesIO(skipped + zstandard.compress(b"layer"))).read(99) == b"layer"


async def test_broken_layers_are_refused(load, leftovers):
    whole = tar(entry("file", "x" * 5000))
    loop = tar(symlink("a", "b"), symlink("b", "a"), entry("a/file"))

    for layer in (
        whole[:3000],
        whole[:100],
        bytes(512) + whole,
        tar(entry("file"), entry("file/child")),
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
