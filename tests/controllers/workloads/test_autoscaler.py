import pytest

from minikube.api import clock
from minikube.api.resources import POD_METRICS
from minikube.client.protocol import EVERYTHING, Listing
from tests.support.workloads import Lagging, conditions, template, workload

pytestmark = pytest.mark.looptime


class Metered(Lagging):
    """Its ready pods share `load` thousandths of a core, and each uses 100Mi. The last `silent` are not measured."""

    load, silent = 0, 0

    async def list(self, resource, scope=EVERYTHING):
        if resource != POD_METRICS:
            return await self._client.list(resource, scope)
        pods = [pod for pod in await self.stage.pods() if pod["status"]["phase"] == "Running"]
        usage = {"cpu": f"{self.load // max(len(pods), 1)}m", "memory": "100Mi"}
        sample = {"timestamp": clock.timestamp(), "window": "5s", "containers": [{"name": "main", "usage": usage}]}
        return Listing([{"metadata": pod["metadata"], **sample} for pod in pods[: len(pods) - self.silent]], "")


def target(name="cpu", **target):
    target = target or {"type": "Utilization", "averageUtilization": 50}
    return {"type": "Resource", "resource": {"name": name, "target": target}}


@pytest.fixture
def autoscaled(staged, api):
    async def autoscaled(*, replicas, load, silent=0, requests=True, **spec):
        meter, pod = Metered(api, lambda _: 0), template()
        stage = meter.stage = await staged(meter)
        meter.load, meter.silent = load, silent
        pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "100m"}} if requests else {}
        meter.web = await stage.add(workload("Deployment", replicas=replicas, template=pod))
        await stage.make_ready()
        await stage.settle(10)
        reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        spec = {"scaleTargetRef": reference, "maxReplicas": 10, "metrics": [target()], **spec}
        kind = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
        meter.autoscaler = await stage.add({**kind, "metadata": {"name": "web"}, "spec": spec})
        return meter

    return autoscaled


async def sizes(meter, reviews):
    seen = []
    for _ in range(reviews):
        seen.append((await meter.stage.read(meter.web))["spec"]["replicas"])
        await meter.stage.make_ready()
        await meter.stage.settle(14.8)
    return seen


async def test_it_grows_at_most_twofold_and_shrinks_only_after_five_quiet_minutes(autoscaled):
    meter = await autoscaled(replicas=1, load=1000)
    assert await sizes(meter, 4) == [4, 8, 10, 10]
    autoscaler = await meter.stage.read(meter.autoscaler)
    assert conditions(autoscaler)["ScalingLimited"] == ("True", "TooManyReplicas")
    assert autoscaler["status"]["currentMetrics"][0]["resource"]["current"]["averageUtilization"] == 100

    meter.load = 100
    assert set(await sizes(meter, 19)) == {10}
    assert (await sizes(meter, 3))[-1] == 2


async def test_behavior_sets_the_pace_and_the_window(autoscaled):
    behavior = {
        "scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 25}]},
        "scaleDown": {
            "stabilizationWindowSeconds": 0,
            "policies": [{"type": "Percent", "value": 50, "periodSeconds": 10}],
        },
    }
    meter = await autoscaled(replicas=2, load=1000, behavior=behavior)
    assert await sizes(meter, 4) == [3, 3, 4, 4]

    meter.load = 0
    assert await sizes(meter, 4) == [5, 2, 1, 1]


AT_ONCE = {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}
QUEUE = {"type": "External", "external": {"metric": {"name": "queue"}, "target": {"type": "Value", "value": "1"}}}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"load": 216}, 4),  # Within the tolerance.
        ({"load": 240}, 5),
        ({"load": 400, "behavior": {"scaleUp": {"selectPolicy": "Disabled"}}}, 4),
        ({"load": 300, "silent": 2}, 4),  # The unmeasured may be idle...
        ({"load": 40, "silent": 1, **AT_ONCE}, 3),  # ...or busy.
        ({"load": 0, "minReplicas": 6}, 6),
        ({"load": 0, "metrics": [target(), target("memory", type="AverageValue", averageValue="60Mi")]}, 7),
        ({"load": 300, "metrics": [target(), QUEUE]}, 6),
        ({"load": 0, "metrics": [target(), QUEUE], **AT_ONCE}, 4),
    ],
)
async def test_what_becomes_of_four_replicas(autoscaled, case, expected):
    assert await sizes(await autoscaled(replicas=4, **case), 1) == [expected]


@pytest.mark.parametrize(
    ("case", "reason", "words"),
    [
        ({"requests": False}, "FailedGetResourceMetric", "missing request for cpu in container main"),
        ({"silent": 1}, "FailedGetResourceMetric", "did not receive metrics"),
        ({"metrics": [QUEUE]}, "FailedGetExternalMetric", "unable to fetch metrics from external metrics API"),
        (
            {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "no"}},
            "FailedGetScale",
            "not found",
        ),
    ],
)
async def test_it_says_why_it_cannot_scale(autoscaled, case, reason, words):
    meter = await autoscaled(replicas=1, load=1000, **case)

    assert ("False", reason) in conditions(await meter.stage.read(meter.autoscaler)).values()
    assert words in (await meter.stage.events(meter.autoscaler, reason))[0]


async def test_two_for_the_same_pods_both_stand_still_until_one_goes(autoscaled):
    meter = await autoscaled(replicas=2, load=100)
    rival = await meter.stage.add({**meter.autoscaler, "metadata": {"name": "rival"}})
    meter.load = 200

    assert await sizes(meter, 3) == [2, 2, 2]
    for each in (meter.autoscaler, rival):
        assert conditions(await meter.stage.read(each))["ScalingActive"] == ("False", "AmbiguousSelector")

    await meter.stage.delete(rival)
    assert (await sizes(meter, 3))[-1] == 4
