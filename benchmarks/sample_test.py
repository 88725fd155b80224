"""The smallest test file that needs a cluster. The benchmark times pytest on it."""

import os
from typing import Any

import kubernetes
import pytest

official: Any = kubernetes  # Only part of it has types.


@pytest.mark.usefixtures("mkube_cluster")
def test_the_cluster_has_a_node() -> None:
    with official.config.new_client_from_config(os.environ["KUBECONFIG"]) as api:
        assert official.client.CoreV1Api(api).list_node().items
