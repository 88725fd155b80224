"""An image that shares its base with another shows the same files as one that is unpacked alone."""

import hashlib
import json
import os
import random
from contextlib import contextmanager
from pathlib import Path

import pytest

from minikube.images.image import ImageError
from minikube.images.store import ImageStore
from minikube.runtime import linux, overlay
from tests.support.building import listing, mounted
from tests.support.images import Built, digest, entry, folder, hard_link, symlink, tar

BASE = tar(entry("big", bytes(2**23)), entry("etc/crontab", "base", uid=7), entry("a", "a"), hard_link("b", "a"))


def link_counts(image):
    with mounted(image) as root:
        return {path.name: path.stat().st_nlink for path in root.rglob("*") if path.is_file()}


@contextmanager
def on_overlayfs(cache):
    lower, upper, work = folders = [str(cache.with_name(name)) for name in ("lower", "upper", "work")]
    for each in (*folders, cache):
        os.mkdir(each)
    overlay.mount([lower], upper, work, str(cache), 0)
    try:
        yield
    finally:
        linux.unmount(str(cache))


async def test_link_counts_are_the_images_own(load, store):
    await load(BASE, tar(entry("one")), name="one")
    await load(BASE, tar(entry("two"), hard_link("c", "a")), name="two")
    await load(BASE, name="base")

    common = {"big": 1, "crontab": 1, "a": 2, "b": 2}
    assert [link_counts(store.lookup(name)) for name in ("base", "one")] == [common, common | {"one": 1}]
    assert link_counts(store.lookup("two")) == common | {"a": 3, "b": 3, "c": 3, "two": 1}


async def test_a_cache_that_cannot_hold_whiteouts_still_deletes_files(load, store, cache):
    with on_overlayfs(cache):
        await load(BASE, tar(entry("etc/.wh.crontab"), entry("etc/new")))

        assert link_counts(store.lookup("test")) == {"big": 1, "a": 2, "b": 2, "new": 1}


def random_layer(numbers):
    def change():
        path = "/".join(numbers.choices("abc", k=numbers.randint(1, 3)))
        above, mark = os.path.dirname(path), numbers.randrange(1000)
        return numbers.choice(
            [
                entry(path, str(mark)),
                folder(path, uid=mark),
                folder(path, 0o700),
                symlink(path, numbers.choice(["/d", "../d", "../../../e/f"])),
                entry(f"{above}/.wh.{path[-1]}"),
                entry(f"{above}/.wh..wh..opq"),
            ]
        )

    return tar(*(change() for _ in range(5)))


async def test_a_stack_shows_what_one_tree_would(tmp_path, monkeypatch):
    monkeypatch.setattr("minikube.images.trees._sync_file_system", lambda _: None)
    numbers, compared = random.Random(0), 0

    async def files(kind, worth_sharing):
        monkeypatch.setattr("minikube.images.trees._WORTH_SHARING_BYTES", worth_sharing)
        try:
            [image] = await ImageStore(tmp_path / kind).load(tmp_path / "image.tar")
        except ImageError as error:
            return str(error)
        return listing(image)

    for _ in range(200):
        (tmp_path / "image.tar").write_bytes(Built([random_layer(numbers) for _ in range(4)]).docker_archive())
        flat = await files("flat", 2**30)
        assert await files("stacked", 0) == flat
        compared += isinstance(flat, dict)
    assert compared > 30


@pytest.fixture
def released_cache(cache):
    """Two images as mkube 0.1.0 kept them: each a whole tree, sharing the base's inodes."""
    (base := cache / "trees" / digest(b"base")[7:]).mkdir(parents=True)
    (base / "crontab").write_text("base")
    os.chown(base / "crontab", 7, 8)
    (base / "crontab").chmod(0o4755)
    (base / "a").touch()
    os.link(base / "a", base / "b")
    for name in ("names", "work"):
        (cache / name).mkdir()
    for name in ("docker.io/library/one:latest", "docker.io/library/two:latest"):
        (tree := base.with_name(hashlib.sha256(name.encode()).hexdigest())).mkdir()
        for file in base.iterdir():
            os.link(file, tree / file.name)
        record = {"name": name, "id": digest(b""), "source": "loaded", "size": 1, "config": {"cmd": ["sh"]}}
        (cache / f"names/{tree.name}.json").write_text(json.dumps(record | {"trees": ["none", base.name, tree.name]}))


async def test_a_released_cache_opens_and_stops_sharing_inodes(released_cache, store, cache, tmp_path):
    before = listing(old := store.lookup("one"))
    assert before["/crontab"] == ("-rwsr-xr-x", 7, 8, b"base")
    with (tmp_path / "saved.tar").open("wb") as file:
        store.save(["one"], file)
    [reloaded] = await ImageStore(tmp_path / "other").load(tmp_path / "saved.tar")

    await store.collect_garbage()
    await store.collect_garbage()

    for image in (store.lookup("one"), store.lookup("two"), reloaded):
        assert (listing(image), image.config) == (before, old.config)
        assert link_counts(image) == {"crontab": 1, "a": 2, "b": 2}
    assert not Path(old.layers[0]).exists() and len(os.listdir(cache / "trees")) == 2
