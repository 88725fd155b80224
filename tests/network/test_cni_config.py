import json
from pathlib import Path

import pytest

from minikube.network.cni import config, results
from minikube.network.errors import NetworkError

GOOD = {"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "link", "ipam": {"type": "pool"}}]}


@pytest.fixture
def load(tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for name, text in {"link": "#!/bin/sh\n", "pool": "#!/bin/sh\n", "dos": "#!/bin/sh\r\n", "plain": ""}.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o755 if text else 0o644)

    def load(content):
        (tmp_path / "net").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return config.load(str(tmp_path / "net"), str(programs))

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same(load, encoding):
    assert load(json.dumps(GOOD, indent=2).replace("\n", "\r\n").encode(encoding)) == load(GOOD)


def test_a_single_plugin_is_a_list_of_one(load):
    single = {"cniVersion": "0.2.0", "name": "pods", "type": "link", "ipam": {}}

    assert (load(single).plugins, load(single).replaces_link) == ([single], True)


def test_plugins_in_the_folder_of_the_networks_name_are_appended(load, tmp_path):
    (tmp_path / "pods").mkdir()
    (tmp_path / "pods/10-more.conf").write_text('{"type": "pool"}')

    assert [plugin["type"] for plugin in load(GOOD).plugins] == ["link", "pool"]
    assert len(load(GOOD | {"loadOnlyInlinedPlugins": True}).plugins) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is not JSON"),
        (b'{"name": "a",\n}', "trailing comma"),
        pytest.param(b"[" * 100_000, "is not JSON", id="deep"),
        pytest.param(b" " * (2 << 20), "larger than 1 MiB", id="large"),
        ([GOOD], "one JSON object"),
        (GOOD | {"name": "../x"}, 'needs a "name"'),
        (GOOD | {"cniVersion": 1.0}, '"cniVersion" must be one of'),
        (GOOD | {"cniVersions": "1.0.0"}, "must be a list"),
        (GOOD | {"disableCheck": "yes"}, "true or false"),
        (GOOD | {"plugins": []}, "names no plug-in"),
        (GOOD | {"plugins": ["link"]}, "plug-in 1 must be an object"),
        (GOOD | {"plugins": [{}]}, 'plug-in 1 needs a "type"'),
        (GOOD | {"plugins": [{"type": "/bin/sh"}]}, "with no folder"),
        (GOOD | {"plugins": [{"type": "link", "ipam": {"subnet": "x"}}]}, '"ipam" of plug-in 1 needs a "type"'),
        (GOOD | {"plugins": [{"type": "link", "capabilities": ["bandwidth"]}]}, "must be an object"),
        (GOOD | {"plugins": [{"type": "link", "ipam": {"type": "dhcp"}}]}, 'no program "dhcp" (it has dos, link,'),
        (GOOD | {"plugins": [{"type": "plain"}]}, "is not executable"),
        (GOOD | {"plugins": [{"type": "dos"}]}, "Windows line endings"),
        (GOOD | {"plugins": [{"type": "link"}], "cniVersion": "0.2.0"}, "only from"),
    ],
)
def test_a_bad_configuration_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(NetworkError, match="cannot use the CNI configuration") as raised:
        load(content)

    assert cause in str(raised.value)


def test_one_flag_needs_the_other():
    with pytest.raises(NetworkError, match="go together"):
        config.load("", str(Path.cwd()))


def test_a_result_of_another_version_is_converted():
    old = b'{"cniVersion": "0.2.0", "ip4": {"ip": "10.0.0.2/24", "gateway": "10.0.0.1"}}'
    new = b'{"cniVersion": "0.4.0", "ips": [{"version": "4", "address": "10.0.0.2/24"}]}'

    assert results.parse(old, "0.4.0")["ips"] == [{"version": "4", "address": "10.0.0.2/24", "gateway": "10.0.0.1"}]
    assert results.parse(new, "1.0.0") == {"cniVersion": "1.0.0", "ips": [{"address": "10.0.0.2/24"}]}
