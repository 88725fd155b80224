"""Admission webhooks on the cluster under test: `hooks.install("Validating", hooks.hook(handler))`."""

import itertools

import pytest

from tests.support.rest import named
from tests.support.waiting import until
from tests.support.webhooks import configuration, deny, rule, webhook

GROUP = "/apis/admissionregistration.k8s.io/v1"
POD = {"schedulerName": "nobody", "containers": [{"name": "main", "image": "busybox"}]}
NUMBERS = itertools.count()


class Hooks:
    """Installs webhooks that see only the module's namespace, and waits for them, as Kubernetes needs."""

    def __init__(self, rest, server):
        self.rest, self.server, self.installed, self.seen = rest, server, [], []
        self.own = {"matchLabels": {"kubernetes.io/metadata.name": rest.namespace}}

    def hook(self, handler=None, *rules, **fields):
        def record(request):
            self.seen.append(request)
            return handler and handler(request)

        return webhook(self.server.admission(record), *rules, **fields)

    def install(self, phase, *webhooks, name="a"):
        name = f"{self.rest.namespace}-{name}-{next(NUMBERS)}"
        probe = webhook(self.server.admission(lambda _: deny("installed")), rule("podtemplates"), name="z.probe.test")
        probe["objectSelector"] = {"matchLabels": {"probe": name}}
        scoped = [{"namespaceSelector": self.own} | each for each in (*webhooks, probe)]
        path = f"{GROUP}/{phase.lower()}webhookconfigurations"
        self.rest.post(path, configuration(phase, name, *scoped))
        self.installed.append((path, name))
        until(lambda: "installed" in self._probe(name).text)
        return name

    def remove_all(self):
        for path, name in self.installed:
            self.rest.delete(f"{path}/{name}")
        until(lambda: all(self._probe(name).status_code == 201 for _, name in self.installed))

    def _probe(self, name):
        body = named("probe", {"probe": name}, template={"spec": POD})
        return self.rest.send("POST", "podtemplates", body, dryRun="All")


@pytest.fixture
def hooks(rest, webhook_server):
    until(lambda: rest.get("configmaps/kube-root-ca.crt"), within=20)
    hooks = Hooks(rest, webhook_server)
    yield hooks
    hooks.remove_all()
