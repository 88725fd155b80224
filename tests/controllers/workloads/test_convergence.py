"""Random scalings, updates, deletions and node failures, against the real scheduler and lagging watches.

Every revision is recorded and replayed. Controllers act on caches that are up to a few seconds old, so each
write is checked against the most lenient spec of the last `GRACE` seconds, allowing for the failures in that time.
"""

import random
from collections import Counter, defaultdict
from contextlib import aclosing

import pytest

from minikube.api import clock
from minikube.api.meta import key_of, labels_of
from minikube.api.pods import is_active, is_finished, is_ready, requests
from minikube.api.resources import DEPLOYMENTS, NODES, PODS, STATEFUL_SETS
from minikube.client.context import open_context
from minikube.controllers import manager
from minikube.controllers.workloads.daemon_set.placement import node_of
from minikube.controllers.workloads.pods import available_from
from minikube.kubelet.fake import FakeKubelet
from minikube.kubelet.settings import NodeSettings
from minikube.scheduler import scheduler
from tests.support.workloads import Lagging, Stage, template, version_of, workload

NODE_NAMES, NODE_CORES = ("a", "b", "c"), 2
LONGEST_LAG, GRACE, MIN_READY = 0.3, 4, 3
TURNS = 30


def pod_template(app, version, cpu="250m"):
    impatient = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}
    pod = template(app, str(version), tolerations=[] if app == "agent" else [impatient])
    pod["spec"]["containers"][0]["resources"] = {} if app == "agent" else {"requests": {"cpu": cpu}}
    return pod


class Storm:
    def __init__(self, api, start, seed):
        self.api, self.start, self.random = api, start, random.Random(seed)
        self.stage, self.kubelets, self.record, self.victims = Stage(api), {}, [], set()

    def run_apart(self, component):
        """With caches of its own, as in a process of its own."""

        async def run():
            async with open_context(Lagging(self.api, lambda _: lags.uniform(0, LONGEST_LAG))) as context:
                await component(context)

        lags = random.Random(self.random.random())
        return self.start(run())

    def start_node(self, name):
        settings = NodeSettings(name, cpu=str(NODE_CORES))
        self.kubelets[name] = self.run_apart(lambda context: FakeKubelet(context, settings).run())

    async def note_all(self, resource):
        async with aclosing(self.api.watch(resource, since=(await self.api.list(resource)).revision)) as events:
            async for event in events:
                self.record.append((int(event.object["metadata"]["resourceVersion"]), clock.now(), event))

    async def begin(self):
        for resource in (PODS, DEPLOYMENTS, STATEFUL_SETS, NODES):
            self.start(self.note_all(resource))
        self.run_apart(lambda context: manager.run(context, manager.Settings()))
        self.run_apart(scheduler.run)
        for name in NODE_NAMES:
            self.start_node(name)
        await self.stage.settle(5)
        surge, unavailable = self.random.choice([(1, 0), (0, 1), (2, 1), (3, 2)])
        strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
        self.workloads = [
            await self.stage.add(workload(kind, app, template=pod_template(app, 0), minReadySeconds=MIN_READY, **spec))
            for kind, app, spec in [
                ("Deployment", "web", {"replicas": 5, "strategy": strategy}),
                ("StatefulSet", "db", {"replicas": 3}),
                ("DaemonSet", "agent", {}),
            ]
        ]

    async def scale(self, _):
        await self.stage.change(self.random.choice(self.workloads[:2]), replicas=self.random.randrange(10))

    async def update(self, turn):
        subject = self.random.choice([*self.workloads, self.workloads[0]])
        # One that fits on no node leaves a rollout stuck. A StatefulSet would never get over that.
        cpu = self.random.choice(["100m", "250m", "9" if subject["kind"] == "Deployment" else "200m"])
        await self.stage.change(subject, template=pod_template(subject["metadata"]["name"], turn % 4, cpu))

    async def delete_a_pod(self, _):
        if pods := await self.stage.pods():
            self.victims.add((pod := self.random.choice(pods))["metadata"]["uid"])
            await self.api.delete(PODS, key_of(pod))

    async def fail_or_heal_a_node(self, _):
        if self.kubelets[name := self.random.choice(NODE_NAMES)].done():
            self.start_node(name)
        elif not any(task.done() for task in self.kubelets.values()):
            self.kubelets[name].cancel()

    async def rage(self):
        for turn in range(TURNS):
            await self.random.choice(
                [self.scale, self.update, self.update, self.delete_a_pod, self.fail_or_heal_a_node]
            )(turn)
            await self.stage.settle(self.random.choice([0, 1, 6, 20]))

    async def calm(self):
        for name in NODE_NAMES:
            if self.kubelets[name].done():
                self.start_node(name)
        for subject, spec in zip(self.workloads, [{"replicas": 6}, {"replicas": 3}, {}], strict=True):
            await self.stage.change(subject, template=pod_template(subject["metadata"]["name"], "last"), **spec)
        await self.stage.settle(120)


class Replay:
    def __init__(self, victims):
        self.victims, self.now, self.checks, self.usable = victims, 0, set(), {}
        self.pods = defaultdict(dict)  # By app, then by name.
        self.specs = defaultdict(list)  # By app: (since when, spec).
        self.accidents = defaultdict(list)  # By app: when a pod was lost through no controller's choice.

    def recent_specs(self, app):
        history = self.specs[app]
        ends = [*(since for since, _ in history[1:]), self.now]
        return [spec for (_, spec), end in zip(history, ends, strict=True) if end >= self.now - GRACE]

    def forgiven(self, app):
        return sum(time >= self.now - GRACE for time in self.accidents[app])

    def is_available(self, pod):
        return pod is not None and is_active(pod) and available_from(pod, MIN_READY) <= self.now

    def see(self, now, event):
        self.now, obj, name = now, event.object, event.object["metadata"]["name"]
        if obj["kind"] == "Node":  # A DaemonSet is scaled by its nodes.
            self.usable[name] = not obj["spec"].get("taints")
            self.specs["agent"].append((now, {"replicas": sum(self.usable.values())}))
        elif obj["kind"] == "Pod":
            self.see_pod(event)
        else:
            self.specs[name].append((now, obj["spec"]))

    def see_pod(self, event):
        obj, name = event.object, event.object["metadata"]["name"]
        app = labels_of(obj)["app"]
        before = self.pods[app].pop(name, None)
        if event.type != "DELETED":
            self.pods[app][name] = obj
        if event.type == "ADDED":
            self.check_creation(app, obj)
        elif is_active(before) and is_ready(before):
            evicted = any(each["type"] == "DisruptionTarget" for each in obj["status"]["conditions"])
            gone = event.type == "DELETED" or not is_active(obj)
            if (gone and (evicted or obj["metadata"]["uid"] in self.victims)) or not is_ready(obj):
                self.accidents[app].append(self.now)
            elif gone and self.is_available(before):
                self.check_deletion(app)
        self.check_capacity()

    def check_creation(self, app, pod):
        specs, pods = self.recent_specs(app), self.pods[app]
        self.checks.add(f"{app} created")
        if app == "web":
            most = max(spec["replicas"] + spec["strategy"]["rollingUpdate"]["maxSurge"] for spec in specs)
            assert sum(map(is_active, pods.values())) <= most
        elif app == "db":
            ordinal = int(pod["metadata"]["name"].removeprefix("db-"))
            assert ordinal < max(spec["replicas"] for spec in specs)
            assert sum(not self.is_available(pods.get(f"db-{lower}")) for lower in range(ordinal)) <= self.forgiven(app)
        else:
            assert [node_of(each) for each in pods.values()].count(node_of(pod)) == 1

    def check_deletion(self, app):
        specs = self.recent_specs(app)
        if len({spec["replicas"] for spec in specs}) > 1:
            return  # Scaling in mid-rollout is proportional, whatever is available.
        self.checks.add(f"{app} deleted")
        allowed = specs[0]["strategy"]["rollingUpdate"]["maxUnavailable"] if app == "web" else 1
        least = specs[0]["replicas"] - allowed
        assert sum(map(self.is_available, self.pods[app].values())) + self.forgiven(app) >= least

    def check_capacity(self):
        booked = Counter()
        for pod in (pod for pods in self.pods.values() for pod in pods.values()):
            assert pod["status"].get("reason") != "OutOfcpu"
            if "nodeName" in pod["spec"] and not is_finished(pod):
                booked[pod["spec"]["nodeName"]] += requests(pod["spec"]).get("cpu", 0)
        assert max(booked.values(), default=0) <= NODE_CORES * 1000


@pytest.mark.looptime
@pytest.mark.parametrize("seed", range(4))
async def test_the_cluster_converges_and_keeps_its_bounds_on_the_way(api, start, seed, caplog):
    random.seed(seed)  # Generated names, and the scheduler's ties.
    storm = Storm(api, start, seed)
    await storm.begin()

    await storm.rage()
    await storm.calm()

    pods = await storm.stage.pods()
    assert Counter(labels_of(pod)["app"] for pod in pods) == {"web": 6, "db": 3, "agent": 3}
    assert all(is_active(pod) and is_ready(pod) and version_of(pod) == "last" for pod in pods)
    assert not [record.getMessage() for record in caplog.records if record.exc_info]
    replay = Replay(storm.victims)
    for _, now, event in sorted(storm.record, key=lambda entry: entry[0]):
        replay.see(now, event)
    assert {"web created", "web deleted", "db created", "agent created"} <= replay.checks
