from pathlib import Path, PurePath

import pytest

from minikube.api.errors import MkubeError
from minikube.kubelet import node_root
from minikube.kubelet.node_root import NodeRoot
from minikube.kubelet.pod_logs import PodLogs
from minikube.kubelet.volumes.host_paths import path_of


@pytest.fixture
def root(tmp_path):
    (node := tmp_path / "cluster" / "nodes" / "node-1").mkdir(parents=True)
    root = NodeRoot(node)
    root.create()
    return root


@pytest.mark.parametrize("path", ["/var/log", "//var/./log/", "var/log", "/etc/kubernetes/a", "/var/lib/kubelet/a/b"])
def test_a_path_in_the_nodes_folders_is_the_nodes_however_it_is_written(root, path):
    assert root.locate(path) == root.folder / path.lstrip("/")


@pytest.mark.parametrize("path", ["/", "/var", "/var/logs", "/var/lib/kubelet-data", "/etc"])
def test_any_other_path_is_the_machines(root, path):
    assert root.locate(path) == Path(path)


def test_a_cluster_that_is_kept_in_such_a_folder_keeps_its_volumes():
    root = NodeRoot(Path("/var/log/home/nodes/node-1"))

    assert root.locate("/var/log/home/volumes/a") == Path("/var/log/home/volumes/a")


def test_a_link_leads_where_it_would_on_a_node(root):
    logs = root.locate("/var/log")
    for name, target in {"own": "/var/log/pods", "out": "/srv", "up": "../../srv", "loop": "/var/log/loop"}.items():
        (logs / name).symlink_to(target)

    assert root.locate("/var/log/own/a") == logs / "pods" / "a"
    assert root.locate("/var/log/out/a") == root.locate("/var/log/up/a") == Path("/srv/a")
    with pytest.raises(OSError, match="levels of symbolic links"):
        root.locate("/var/log/loop")


@pytest.mark.parametrize("kind", ["hostPath", "local"])
def test_a_persistent_volume_does_not_start_empty_while_its_data_is_on_the_machine(root, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(node_root, "LOGS", PurePath(tmp_path / "log"))
    (data := tmp_path / "log" / "db").mkdir(parents=True)
    (data / "rows").touch()
    volume = {"metadata": {"name": "db"}, "spec": {kind: {"path": str(data)}}}

    with pytest.raises(MkubeError, match=f"copy the data to {root / data}"):
        path_of(volume, root)
    (root / data).mkdir(parents=True)
    assert path_of(volume, root) == root / data


def test_the_logs_of_a_pod_with_the_longest_name_are_made_and_removed(root):
    logs = PodLogs(root)
    for uid in ("old", "new"):
        pod = {"metadata": {"namespace": "n" * 63, "name": "p" * 253, "uid": uid}}
        logs.create(pod, "main", 0)
        logs.link(pod, "main", 0, uid.ljust(64, "0"))

    logs.remove_pod("old")

    assert logs.pod_uids() == {"new"}
    assert [link.name[-68:-65] for link in root.locate("/var/log/containers").iterdir()] == ["new"]
