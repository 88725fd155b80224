"""A command that fails, or is interrupted, removes nothing of the user's and leaves no half of a cluster."""

import pytest

from minikube.api.errors import MkubeError
from minikube.cluster import config, lifecycle, snapshots
from minikube.cluster.config import Config, NodeConfig
from minikube.cluster.folder import Folder
from minikube.cluster.join import join
from minikube.cluster.lifecycle import UpOptions
from minikube.cluster.purge import purge
from minikube.cluster.shutdown import StopOptions
from minikube.runtime import removal
from tests.support.disks import small_disk


@pytest.fixture
def folder(tmp_path):
    (made := Folder(tmp_path, "mkube")).path.mkdir(parents=True)
    return made


def precious(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


@pytest.mark.parametrize("name", ["store.db", "volumes/pv/data", "snapshots/monday/store.db"])
def test_a_failed_first_up_or_join_keeps_the_data_that_it_found(folder, name):
    kept = precious(folder.path / name)

    with pytest.raises(MkubeError, match="no nodes of its own"):
        lifecycle.up(folder, UpOptions(nodes=2, settings={"control_plane_only": True}))
    with pytest.raises(MkubeError, match="already has a cluster"):
        join(folder, ["https://127.0.0.1:1"], "no token", NodeConfig("new"), UpOptions())

    assert kept.read_text() == "mine"


def test_an_ephemeral_start_does_not_consume_a_journal_whose_settings_are_lost(folder):
    precious(folder.journal)

    with pytest.raises(MkubeError, match="cannot be moved"):
        lifecycle.up(folder, UpOptions(settings={"ephemeral": True}))


@pytest.mark.parametrize(("ending", "nodes"), [(KeyboardInterrupt, 3), (MkubeError, 1)])
def test_new_nodes_are_forgotten_if_up_fails_but_not_if_it_is_interrupted(folder, monkeypatch, ending, nodes):
    def start(*_, **__):
        raise ending

    Config(nodes=[NodeConfig("node-1")]).save(folder)
    monkeypatch.setattr(lifecycle, "start_daemon", start)
    with pytest.raises(ending):
        lifecycle.up(folder, UpOptions(nodes=3))

    assert len(config.load(folder).nodes) == nodes


def test_an_interrupted_purge_leaves_no_cluster_to_resume(folder, monkeypatch):
    def interrupted(_folder):
        raise KeyboardInterrupt

    Config().save(folder)
    precious(folder.volumes / "pv/data")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(removal, "delete", interrupted)
        purge(folder)

    assert lifecycle.recover(folder) is None
    assert list(folder.path.iterdir()) == []
    assert lifecycle.down(folder, StopOptions()) is None and not folder.path.exists()


@pytest.mark.parametrize("linked", [False, True], ids=["folder", "link"])
def test_a_purge_keeps_both_of_two_snapshots_with_one_name_and_one_of_two_copies(tmp_path, linked):
    folder = Folder(tmp_path, "mkube")
    if linked:
        folder.path.parent.mkdir()
        (tmp_path / "disk").mkdir()
        folder.path.symlink_to(tmp_path / "disk")

    for taken in ("first", "second", "second"):
        precious(folder.snapshots / "monday/snapshot.json").write_text(taken)
        lifecycle.down(folder, StopOptions(discarding=True))

    kept = {name: (folder.kept_snapshots / name / "snapshot.json").read_text() for name in folder.snapshot_names()}
    assert kept == {"monday": "second", "monday.1": "first"}
    assert lifecycle.down(folder, StopOptions()) is None


def test_a_snapshot_holds_the_data_of_a_volumes_folder_that_is_a_link(folder, tmp_path):
    data = precious(tmp_path / "disk/pv/data")
    folder.volumes.symlink_to(tmp_path / "disk")

    snapshots.save(folder, Config(), "monday", list)
    data.unlink()

    assert (folder.snapshots / "monday/volumes/pv/data").read_text() == "mine"


def test_a_folder_that_the_user_made_is_closed_to_others(folder):
    folder.path.chmod(0o755)

    with folder.locked():
        assert folder.path.stat().st_mode & 0o077 == 0


def test_certificates_for_etcd_are_not_ignored_for_a_server_without_tls(folder):
    settings = {"etcd_servers": ["http://127.0.0.1:1"], "etcd_cafile": "/ca.crt", "control_plane_only": True}

    with pytest.raises(MkubeError, match="without TLS"):
        lifecycle.up(folder, UpOptions(settings=settings))


def test_a_purge_follows_no_link_out_of_the_folder(folder, tmp_path):
    kept = precious(tmp_path / "elsewhere/data")
    folder.volumes.symlink_to(kept.parent)

    lifecycle.down(folder, StopOptions(discarding=True))

    assert kept.exists() and not folder.path.exists()


@pytest.mark.parametrize("point", ["volumes", "volumes/pv"])
def test_a_purge_and_a_restore_change_nothing_while_something_is_mounted_beneath(folder, point):
    (settings := Config()).save(folder)
    snapshots.save(folder, settings, "before", list)
    (folder.path / point).mkdir(parents=True)

    with small_disk(folder.path / point, "1m"):
        kept = precious(folder.path / point / "data")
        with pytest.raises(MkubeError, match="unmount that first"):
            lifecycle.down(folder, StopOptions(discarding=True))
        with pytest.raises(MkubeError, match="unmount that first"):
            snapshots.begin_restore(folder, settings, "before", 1)

        assert lifecycle.recover(folder) == config.load(folder) == settings
        assert kept.exists()
