import pytest

from minikube.cluster import control, lifecycle
from minikube.cluster.config import Config
from minikube.cluster.folder import Folder
from minikube.cluster.sockets import listen_unix


def test_a_daemon_that_never_answers_is_reported_and_not_waited_for_for_ever(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(control, "STATUS_SECONDS", 0.05)
    folder = Folder.of("a", tmp_path_factory.mktemp("h"))
    folder.path.mkdir(parents=True)
    Config().save(folder)

    with listen_unix(folder.control_socket):
        for command in (lifecycle.status, lambda folder: lifecycle.up(folder, lifecycle.UpOptions())):
            with pytest.raises(control.NoAnswer, match="`mkube down --name a` stops it"):
                command(folder)
