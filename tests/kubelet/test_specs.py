"""From a pod's spec to a container's environment, files and runtime spec."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from minikube.api.errors import MkubeError
from minikube.images.image import ImageConfig
from minikube.kubelet import etc_files, specs
from minikube.kubelet.downward import DownwardApi
from minikube.kubelet.environment import command_line, expand, variables
from minikube.kubelet.folders import PreparedVolume
from minikube.kubelet.unsupported import unsupported
from tests.support.pods import container, mount
from tests.support.pods import pod as manifest

MACHINE = "# comment\nnameserver 127.0.0.53\nnameserver 192.0.2.1\nsearch lan.\noptions edns0\n"


def pod(*containers, **spec):
    return manifest("web", *containers, metadata={"namespace": "shop", "uid": "u"}, nodeName="node-1", **spec)


def downward_api(pod):
    return DownwardApi(pod, "10.0.0.2", "10.0.0.1", {"cpu": "4", "memory": "1Gi"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [("$(A)$(A)", "aa"), ("$$(A)", "$(A)"), ("$$$(A)", "$a"), ("$(B)", "$(B)"), ("$(A", "$(A"), ("$()$", "$()$")],
)
def test_expansion(text, expected):
    assert expand(text, {"A": "a"}) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ["entry", "$(A)"]),
        ({"args": ["$(A)"]}, ["entry", "a"]),
        ({"command": ["run"]}, ["run"]),
        ({"command": ["run"], "args": ["x"]}, ["run", "x"]),
    ],
)
def test_command_and_args_replace_the_images(fields, expected):
    assert command_line(fields, ImageConfig(entrypoint=["entry"], cmd=["$(A)"]), {"A": "a"}) == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [({}, "couldn't find key k in Secret shop/s"), ({"k": "AA=="}, "a NUL byte"), ({"k": "/w=="}, "invalid UTF-8")],
)
def test_an_unusable_secret_value_is_named(data, message):
    user = container(env=[{"name": "V", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}])

    with pytest.raises(MkubeError, match=message):
        variables(user, downward_api(pod(user)), [], lambda resource, name: {"data": data})


def test_a_missing_limit_reads_as_the_nodes():
    assert downward_api(pod()).resource({"resource": "limits.cpu", "divisor": "1m"}, "main") == "4000"


CLUSTER_FIRST = "search shop.svc.cluster.local svc.cluster.local cluster.local lan\nnameserver 10.96.0.10\n"
INHERITED = "search lan\nnameserver 192.0.2.1\noptions edns0\n"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, CLUSTER_FIRST + "options ndots:5\n"),
        ({"dnsPolicy": "Default"}, INHERITED),
        ({"hostNetwork": True}, INHERITED),
        ({"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}, CLUSTER_FIRST + "options ndots:5\n"),
        (
            {"dnsConfig": {"options": [{"name": "ndots", "value": "1"}, {"name": "rotate"}]}},
            CLUSTER_FIRST + "options ndots:1 rotate\n",
        ),
    ],
)
def test_the_resolver_follows_the_dns_policy(spec, expected):
    assert etc_files.resolv_conf(pod(**spec), MACHINE, "10.96.0.10") == expected


def test_the_clusters_dns_replaces_a_resolver_on_the_machines_loopback():
    assert (
        etc_files.resolv_conf(pod(dnsPolicy="Default"), "nameserver 127.0.0.53", "10.9.0.10")
        == "nameserver 10.9.0.10\n"
    )


def test_a_full_host_name_must_fit_the_kernel():
    assert etc_files.hostname(pod(subdomain="a", setHostnameAsFQDN=True)) == "web.a.shop.svc.cluster.local"
    with pytest.raises(MkubeError, match="too long"):
        etc_files.hostname(pod(subdomain="a" * 50, setHostnameAsFQDN=True))


@pytest.mark.parametrize(
    ("context", "image_user", "message"),
    [({"runAsUser": 0}, "7", "breaks non-root"), ({}, "0:5", "will run as root"), ({}, "nginx", "non-numeric user")],
)
def test_run_as_non_root_refuses_what_it_cannot_verify(context, image_user, message):
    with pytest.raises(MkubeError, match=message):
        specs.security(pod(securityContext={"runAsNonRoot": True}), container(securityContext=context), image_user)


def test_every_pod_has_a_limit_on_processes():
    assert specs.sandbox_spec(pod()).limits.pids == 4096


def test_a_pod_is_limited_only_if_every_container_is():
    limited = container(resources={"limits": {"memory": "1Mi"}})

    assert specs.sandbox_spec(pod(limited, limited)).limits.memory == 2 * 2**20
    assert specs.sandbox_spec(pod(limited, container())).limits.memory is None


def mounts(*volume_mounts, **variables):
    user = container(volumeMounts=list(volume_mounts))
    return specs.mounts(user, {"v": PreparedVolume(Path("/v"))}, variables, Path("/pod"), Path("/pod/message"))


def test_a_volume_takes_the_place_of_the_kubelets_own_file():
    assert [each.source for each in mounts(mount("v", "/etc/hosts")) if each.target == "/etc/hosts"] == ["/v"]


@pytest.mark.parametrize("value", ["", "/etc", "a/../.."])
def test_a_sub_path_expression_must_stay_in_its_volume(value):
    with pytest.raises(MkubeError):
        mounts(mount("v", subPathExpr="$(A)"), A=value)


@pytest.mark.parametrize(
    ("controllers", "only_one_id", "expected"),
    [({"cpu", "memory"}, False, []), ({"memory"}, False, ["the cpu limit"]), ({"cpu", "memory"}, True, ["own every"])],
)
def test_only_what_the_node_cannot_act_on_draws_an_event(controllers, only_one_id, expected):
    runtime = SimpleNamespace(can_limit=controllers.__contains__, has_only_one_id=only_one_id)
    limited = container(resources={"limits": {"cpu": "1", "memory": "1Mi"}}, securityContext={"runAsUser": 7})

    messages = unsupported(pod(limited)["spec"], runtime)

    assert all(words in message for words, message in zip(expected, messages, strict=True))
    assert list(unsupported(pod()["spec"], runtime)) == []
