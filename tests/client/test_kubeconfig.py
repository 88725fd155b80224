import time
from types import SimpleNamespace

import pytest

from minikube.api.errors import MkubeError
from minikube.client import kubeconfig

VALID = """
current-context: work
contexts: [{name: work, context: {cluster: here, user: me, namespace: team}}]
clusters: [{name: here, cluster: {server: "https://127.0.0.1:6443"}}]
users: [{name: me, user: {tokenFile: token}}]
"""


def with_user(fields):
    return VALID.replace("tokenFile: token", fields)


def with_cluster(fields):
    return with_user("token: secret").replace("server:", f"{fields}, server:")


def test_files_are_found_beside_the_kubeconfig(tmp_path):
    (tmp_path / "config").write_text(VALID)
    (tmp_path / "token").write_text("secret\n")

    config = kubeconfig.load(tmp_path / "config")

    assert (config.servers, config.namespace) == (("https://127.0.0.1:6443",), "team")
    assert config.headers == [("Authorization", "Bearer secret")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("just words", "is not a kubeconfig"),
        ("a: [", "not valid YAML"),
        (VALID.replace("current-context: work", "current-context: play"), 'no context named "play"; it has: work'),
        (VALID.replace("tokenFile: token", "exec: {command: login}"), "sets exec, which mkube does not"),
        (with_user("auth-provider: {name: oidc}"), "sets auth-provider"),
        (with_user("username: me"), "sets username"),
        (with_user("as-group: [a]"), "sets as-group"),
        (with_user("as-groups: [a]"), "without a user"),
        (with_user("as: ' '"), "cannot be sent as Impersonate-User"),
        (with_user('as: "a\\nImpersonate-Group: b"'), "cannot be sent as Impersonate-User"),
        (with_user("as: no"), 'as of the user "me" must be a string'),
        (with_user("as: a, as-groups: b"), "as-groups .* must be a list"),
        (with_user("as: a, as-user-extra: {b: c}"), "as-user-extra must map"),
        (with_user('token: "a\\nb"'), "token must hold one line"),
        (with_user("tokenFile: /dev/null"), "tokenFile /dev/null must hold one line"),
        (with_user("client-key-data: YQ=="), "no client-certificate"),
        (with_user("client-key: a, client-key-data: YQ=="), "both client-key and client-key-data"),
        (with_cluster("proxy-url: 'http://127.0.0.1:3128'"), "sets proxy-url"),
        (with_cluster("insecure-skip-tls-verify: 'false'"), "must be true or false"),
        (with_cluster("insecure-skip-tls-verify: true, certificate-authority-data: YQ=="), "remove one"),
        (with_cluster("certificate-authority: /dev/null"), "certificate-authority is empty"),
        (VALID.replace("https://", "http://"), "tokenFile cannot be used with http://"),
        (VALID.replace("https://", ""), "must be a URL"),
        (VALID.replace("https://", "https://me:secret@"), "with no login"),
        (VALID.replace("6443", "port"), "must be a URL"),
        (VALID.replace("users: [", "users: [{name: me}, "), 'more than one user named "me"'),
        (VALID.replace("{tokenFile: token}", "[a]"), "not a mapping"),
        (VALID, "cannot use the credentials"),
    ],
)
def test_a_kubeconfig_that_cannot_be_used_is_explained(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)

    with pytest.raises(MkubeError, match=cause):
        kubeconfig.load(tmp_path / "config")


def test_a_list_of_files_is_refused(tmp_path):
    with pytest.raises(MkubeError, match="does not merge"):
        kubeconfig.load(tmp_path / f"a:{tmp_path}/b")


def test_a_rotated_token_file_is_read_again(tmp_path, monkeypatch):
    (tmp_path / "config").write_text(VALID)
    (tmp_path / "token").write_text("old")
    config = kubeconfig.load(tmp_path / "config")

    (tmp_path / "token").write_text("new")
    later = time.monotonic() + kubeconfig.TOKEN_RELOAD_SECONDS
    monkeypatch.setattr(kubeconfig, "time", SimpleNamespace(monotonic=lambda: later))

    assert config.headers == [("Authorization", "Bearer new")]
