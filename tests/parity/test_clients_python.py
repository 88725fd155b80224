"""The official Python client. Its exec and port-forward are in test_streams.py."""

import pytest
from kubernetes import client, config, dynamic, watch


@pytest.fixture
def connection(admin):
    with config.new_client_from_config(str(admin.kubeconfig)) as connection:
        yield connection


def test_a_watch_sees_an_object_created_patched_replaced_and_deleted(connection, namespace):
    core = client.CoreV1Api(connection)
    before = core.list_namespaced_secret(namespace).metadata.resource_version

    core.create_namespaced_secret(namespace, client.V1Secret(metadata={"name": "key"}, string_data={"a": "1"}))
    secret = core.patch_namespaced_secret("key", namespace, {"stringData": {"b": "2"}})
    del secret.data["a"]
    core.replace_namespaced_secret("key", namespace, secret)
    with pytest.raises(client.ApiException, match="Conflict"):
        core.replace_namespaced_secret("key", namespace, secret)
    core.delete_namespaced_secret("key", namespace)

    events = watch.Watch().stream(core.list_namespaced_secret, namespace, resource_version=before, timeout_seconds=30)
    seen = [(event["type"], *event["object"].data) for _, event in zip(range(4), events, strict=False)]
    assert seen == [("ADDED", "a"), ("MODIFIED", "a", "b"), ("MODIFIED", "b"), ("DELETED", "b")]
    with pytest.raises(client.ApiException, match="Not Found"):
        core.read_namespaced_secret("key", namespace)


def test_what_the_cluster_itself_writes_fits_the_clients_models(connection):
    core = client.CoreV1Api(connection)

    assert client.VersionApi(connection).get_code().minor == "34"
    assert all(node.status.node_info.kubelet_version for node in core.list_node().items)
    assert core.read_namespaced_service("kubernetes", "default").spec.ports[0].port == 443
    assert client.DiscoveryV1Api(connection).list_namespaced_endpoint_slice("default").items[0].endpoints
    assert "admin" in [
        role.metadata.name for role in client.RbacAuthorizationV1Api(connection).list_cluster_role().items
    ]


def test_the_dynamic_client_discovers_a_kind_and_applies_it(connection, namespace, tmp_path):
    anything = dynamic.DynamicClient(connection, cache_file=tmp_path / "discovery.json")
    config_maps = anything.resources.get(api_version="v1", kind="ConfigMap")
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "1"}}

    applied = anything.server_side_apply(config_maps, manifest, namespace=namespace, field_manager="test")

    assert [(entry.manager, entry.operation) for entry in applied.metadata.managedFields] == [("test", "Apply")]
