import pytest

from minikube.testing import Cluster, MkubeError


def config_map(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def test_a_call_reaches_only_the_object_and_namespace_that_it_names(home):
    with Cluster(control_plane_only=True) as whole, whole.isolated() as cluster:
        applied = cluster.apply(config_map("a", namespace=None), config_map("b", namespace=""))
        assert [each["metadata"]["namespace"] for each in applied] == [cluster.namespace] * 2

        for target in ("cm/..", "cm/#", "cm/a?b"):
            with pytest.raises(MkubeError, match=r"cannot be a name|not found"):
                cluster.delete(target)
        assert cluster.get("cm/a")
        with pytest.raises(MkubeError, match="cannot be a name"):
            cluster.in_namespace("")
        with pytest.warns(UserWarning, match="colour"):
            cluster.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {colour: red, colour: blue}")
