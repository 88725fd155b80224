import os

import pytest

from minikube.kubelet.volumes.files import File, apply_fs_group, give_to_group, write_atomically


def test_a_new_version_replaces_the_old_whole(tmp_path):
    write_atomically(tmp_path, {"a": File(b"1", 0o644), "deep/b": File(b"2", 0o400)}, None)
    (tmp_path / "mount-point").mkdir()

    write_atomically(tmp_path, {"a": File(b"3", 0o600), "c": File(b"4", 0o644)}, None)

    assert set(os.listdir(tmp_path)) == {"..data", os.readlink(tmp_path / "..data"), "a", "c", "mount-point"}
    assert ((tmp_path / "a").read_bytes(), (tmp_path / "a").stat().st_mode & 0o777) == (b"3", 0o600)


def test_giving_a_tree_to_a_group_follows_no_link(tmp_path):
    volume, outside = tmp_path / "volume", tmp_path / "outside"
    (volume / "inner").mkdir(parents=True)
    outside.mkdir()
    for file in (volume / "inner" / "file", outside / "file"):
        file.touch(0o600)
    (volume / "to-folder").symlink_to(outside)
    (volume / "to-file").symlink_to(outside / "file")

    give_to_group(volume, os.getgid())

    assert (volume / "inner").stat().st_mode & 0o2770 == 0o2770
    assert (volume / "inner" / "file").stat().st_mode & 0o777 == 0o660
    assert (outside / "file").stat().st_mode & 0o777 == 0o600
    assert not outside.stat().st_mode & 0o2000


def test_on_root_mismatch_leaves_a_volume_whose_top_already_belongs_to_the_group(tmp_path):
    context = {"fsGroup": os.getgid(), "fsGroupChangePolicy": "OnRootMismatch"}
    for name in ("first", "second"):
        (tmp_path / name).touch(0o600)
        apply_fs_group(tmp_path, context)

    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("first", "second")] == [0o660, 0o600]


def test_a_version_that_cannot_be_written_leaves_no_trace(tmp_path):
    write_atomically(tmp_path, {"a": File(b"1", 0o644)}, None)
    before = set(os.listdir(tmp_path))

    with pytest.raises(OSError):
        write_atomically(tmp_path, {"a": File(b"2", 0o644), "a/b": File(b"3", 0o644)}, None)

    assert (set(os.listdir(tmp_path)), (tmp_path / "a").read_bytes()) == (before, b"1")
