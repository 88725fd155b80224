"""LimitRanges: the amounts that they fill in, the bounds that they keep, and their verbs."""

from tests.support.conformance import conformance
from tests.support.operations import labelled, operations
from tests.support.pods import container, pod
from tests.support.waiting import until


def amounts(cpu, memory, storage):
    return {
        name: value for name, value in {"cpu": cpu, "memory": memory, "ephemeral-storage": storage}.items() if value
    }


LIMITS = {
    "type": "Container",
    "min": amounts("50m", "100Mi", "100Gi"),
    "max": amounts("500m", "500Mi", "500Gi"),
    "default": amounts("500m", "500Mi", "500Gi"),
    "defaultRequest": amounts("100m", "200Mi", "200Gi"),
}


def spec(**changes):
    return {"spec": {"limits": [LIMITS | changes]}}


@conformance("LimitRange, resources")
def test_a_limit_range_fills_in_what_a_pod_leaves_out_and_refuses_what_is_out_of_bounds(apps):
    def create(code=201, **resources):
        body = pod("", container(resources=resources), metadata={"generateName": "a-"}, nodeSelector={"no": "where"})
        reply = apps.rest.post("pods", body, code=code)
        return reply["spec"]["containers"][0]["resources"] if code == 201 else reply["message"]

    small, large = amounts("10m", "50Mi", "50Gi"), amounts("600m", "600Mi", "600Gi")
    with operations(apps.rest, "v1", "limitranges") as ranges, ranges.watch() as expect:
        name = ranges.create(spec())["metadata"]["name"]
        assert expect("ADDED", name)["spec"] == ranges.get(name)["spec"] == spec()["spec"]

        until(lambda: create() == {"requests": LIMITS["defaultRequest"], "limits": LIMITS["default"]})
        assert create(requests=amounts("", "150Mi", "150Gi"), limits={"cpu": "300m"}) == {
            "requests": amounts("300m", "150Mi", "150Gi"),
            "limits": amounts("300m", "500Mi", "500Gi"),
        }
        assert "minimum cpu usage per Container is 50m, but request is 10m" in create(403, requests=small)
        assert "maximum memory usage per Container is 500Mi, but limit is 600Mi" in create(403, limits=large)

        ranges.update(name, spec(min=amounts("9m", "49Mi", "49Gi")))
        until(lambda: create(requests=small)["requests"] == small)
        assert "maximum cpu usage per Container is 500m" in create(403, limits=large)

        ranges.delete(name)
        until(lambda: create(limits=large)["limits"] == large)


@conformance("LimitRange, list, patch and delete a LimitRange by collection")
def test_limit_ranges_are_listed_across_namespaces_and_deleted_in_one(apps, rest):
    with operations(apps.rest, "v1", "limitranges") as here, operations(rest, "v1", "limitranges") as there:
        there.label = here.label
        first, second = (steps.create(spec())["metadata"]["name"] for steps in (here, there))
        assert here.list(everywhere=True).keys() == {first, second}

        here.patch(first, labelled(patched="yes") | spec(min=amounts("9m", "49Mi", "49Gi")), how="strategic")
        apps.rest.delete(here.path(), labelSelector="patched=yes")

        assert list(here.list(everywhere=True)) == [second]
