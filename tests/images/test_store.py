import asyncio
import json
import os
import sys
from pathlib import Path

import pytest

from minikube.images.image import ImageConfig, ImageError
from minikube.images.store import ImageStore
from tests.support.disks import small_disk
from tests.support.images import Built, entry, fast_gzip, tar

RUN = {"Entrypoint": ["/app"], "Cmd": ["-v"], "Env": ["A=b=c"], "User": "1", "WorkingDir": "/w", "StopSignal": "SIGINT"}
APP = Built([tar(entry("app", "program"))], RUN)


@pytest.mark.parametrize(
    ("archive", "name"),
    [
        (APP.docker_archive("app:v1"), "app:v1"),
        (fast_gzip(APP.docker_archive("app:v1")), "app:v1"),
        (APP.docker_archive(), "my-file"),
        (APP.oci_archive("example.com/app:v1"), "example.com/app:v1"),
        (APP.oci_archive("v1"), "my-file:v1"),
        (APP.oci_archive(""), "my-file"),
    ],
    ids=["docker", "compressed", "unnamed", "oci", "oci with only a tag", "unnamed oci"],
)
async def test_an_archive_is_loaded_for_every_store_on_that_folder(store, cache, tmp_path, archive, name):
    (tmp_path / "My_File.tar").write_bytes(archive)

    [image] = await store.load(tmp_path / "My_File.tar")

    assert ImageStore(cache).lookup(name) == image == store.images()[-1]
    assert image.config == ImageConfig(("/app",), ("-v",), {"A": "b=c"}, "1", "/w", "SIGINT")
    assert (image.source, Path(image.layers[0], "app").read_text()) == ("loaded", "program")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a complete tar archive"),
        (APP.docker_archive("app")[:3000], "not a complete tar archive"),
        (fast_gzip(APP.docker_archive("app"))[:-30], "not a complete tar archive"),
        (tar(entry("bin/sh")), "not `docker export`"),
        (tar(entry("manifest.json", "[7]")), "malformed"),
        (tar(entry("manifest.json", '[{"Config": "c", "Layers": []}]')), "c is missing"),
        (APP.docker_archive("app", "Bad Name"), "invalid reference format"),
        (APP.docker_archive("host"), "built in"),
    ],
    ids=range(8),
)
async def test_a_bad_archive_is_refused_with_the_cause(store, leftovers, tmp_path, content, cause):
    (tmp_path / "image.tar").write_bytes(content)

    with pytest.raises(ImageError, match=f"cannot load .*image.tar: .*{cause}"):
        await store.load(tmp_path / "image.tar")
    assert leftovers() == []


async def test_unnamed_images_of_one_archive_do_not_replace_each_other(store, tmp_path):
    images = {text: Built([tar(entry("text", text))]) for text in ("one", "two")}
    files = [
        entry(f"{text}.{kind}", data)
        for text, each in images.items()
        for kind, data in [("json", each.config), ("tar", each.layers[0])]
    ]
    listing = json.dumps([{"Config": f"{text}.json", "Layers": [f"{text}.tar"]} for text in images])
    (tmp_path / "both.tar").write_bytes(tar(*files, entry("manifest.json", listing)))

    loaded = await store.load(tmp_path / "both.tar")

    assert [Path(store.lookup(each.name).layers[0], "text").read_text() for each in loaded] == ["one", "two"]


async def test_a_full_disk_is_named_and_leaves_the_cache_clean(load, cache, leftovers):
    cache.mkdir()
    with small_disk(cache, "1m"):
        with pytest.raises(ImageError, match="No space left on device"):
            await load(tar(entry("big", bytes(2**21))))

        assert leftovers() == []


async def test_images_share_a_large_base_and_never_alter_it(load, store, cache):
    base = tar(entry("big", bytes(2**23)), entry("etc/motd", "base"))

    first = await load(base, tar(entry("etc/motd", "first")), name="first")
    second = await load(base, tar(entry("other")), name="second")

    [shared] = {store.lookup(name).layers[0] for name in ("first", "second")}
    assert (Path(shared, "big").stat().st_nlink, os.listdir(second)) == (1, ["other"])
    assert [Path(root, "etc/motd").read_text() for root in (first, shared)] == ["first", "base"]
    await store.remove("first")
    assert not first.exists() and Path(shared, "big").exists()
    await store.remove("second")
    assert list((cache / "trees").iterdir()) == []


async def test_what_a_name_no_longer_stands_for_is_collected(load, store, cache):
    old, new = await load(tar(entry("old"))), await load(tar(entry("new")))
    (cache / "work/left-by-a-crash").mkdir()

    assert await store.collect_garbage() == 1
    assert (old.exists(), new.exists(), os.listdir(cache / "work")) == (False, True, [])


async def test_only_stored_images_can_be_removed(store):
    with pytest.raises(ImageError, match=r"there is no image docker\.io/library/nope:latest"):
        await store.remove("nope")
    with pytest.raises(ImageError, match="built in"):
        await store.remove("host")


def test_pause_is_built_in_under_its_usual_names(store):
    names = ("registry.k8s.io/pause:3.10", "k8s.gcr.io/pause", "gcr.io/google_containers/pause-amd64:3.0")

    assert {store.lookup(name).config.entrypoint for name in names} == {("/pause",)}
    assert store.lookup("example.com/pause") is store.lookup("registry.k8s.io/pause:no-such-tag") is None


async def test_processes_load_and_collect_at_once(store, cache, tmp_path):
    (tmp_path / "app.tar").write_bytes(APP.docker_archive("app"))
    script = """if True:
        import asyncio, pathlib, sys
        from minikube.images.store import ImageStore
        store, archive = ImageStore(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2])
        async def main():
            for _ in range(5):
                await store.collect_garbage()
                [image] = await store.load(archive)
                assert pathlib.Path(image.layers[0], "app").read_text() == "program"
        asyncio.run(main())
    """
    command = (sys.executable, "-c", script, cache, tmp_path / "app.tar")

    racers = [await asyncio.create_subprocess_exec(*command) for _ in range(3)]

    assert [await racer.wait() for racer in racers] == [0, 0, 0]
    assert store.lookup("app") and len(os.listdir(cache / "trees")) == 1
