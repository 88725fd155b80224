import pytest

from minikube.api.errors import MkubeError
from minikube.client import kubeconfig

SOUND = """
current-context: work
contexts: [{name: work, context: {cluster: here, user: me, namespace: team}}]
clusters: [{name: here, cluster: {server: "https://127.0.0.1:6443"}}]
users: [{name: me, user: {tokenFile: token}}]
"""


def test_files_are_found_beside_the_kubeconfig(tmp_path):
    (tmp_path / "config").write_text(SOUND)
    (tmp_path / "token").write_text("secret\n")

    connection = kubeconfig.load(tmp_path / "config")

    assert (connection.servers, connection.namespace) == (("https://127.0.0.1:6443",), "team")
    assert connection.headers == {"Authorization": "Bearer secret"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("just words", "is not a kubeconfig"),
        ("a: [", "not valid YAML"),
        (SOUND.replace("current-context: work", "current-context: play"), 'no context named "play"; it has: work'),
        (SOUND.replace("tokenFile: token", "exec: {command: login}"), "logs in by exec"),
        (SOUND, "cannot use the credentials"),
    ],
)
def test_a_kubeconfig_that_cannot_be_used_is_explained(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)

    with pytest.raises(MkubeError, match=cause):
        kubeconfig.load(tmp_path / "config")
