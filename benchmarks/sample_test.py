"""The smallest test file that needs a cluster. The benchmark times pytest on it."""

from typing import Any

from kubernetes import client, config


def test_the_cluster_has_a_node(mkube_cluster: Any) -> None:
    with config.new_client_from_config(str(mkube_cluster.kubeconfig)) as api:
        assert client.CoreV1Api(api).list_node().items
