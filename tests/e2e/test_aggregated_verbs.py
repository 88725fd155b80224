"""The command, on the resources of an aggregated server."""

import json

from tests.support.aggregated import AggregatedServer


def test_the_verbs_work_on_an_aggregated_resource(cluster, namespace):
    def mkube(*arguments, **options):
        return cluster.mkube(*arguments, "-n", namespace, **options)

    def apply(*objects):
        return mkube("apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    with AggregatedServer(namespace).running() as server:
        api_service, gadget = f"apiservice/v1.{server.group}", f"gadget.{server.group}/a"
        apply(server.service(), server.api_service())
        try:
            mkube("wait", api_service, "--for=condition=Available")

            assert apply(server.gadget("a")) == f"{gadget} created\n"
            mkube("label", "gadget", "a", "colour=red")
            assert mkube("get", "gdg", "--show-labels").split() == ["NAME", "LABELS", "a", "colour=red"]
            assert "colour=red" in mkube("describe", "gadgets", "a")
            assert server.api_version in mkube("api-resources")
            mkube("delete", gadget)
            assert not server.gadgets
        finally:
            mkube("delete", api_service)
