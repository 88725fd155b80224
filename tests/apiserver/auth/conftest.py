import pytest

from minikube.api.errors import Forbidden
from minikube.api.resources import PODS, SERVICE_ACCOUNTS
from minikube.apiserver.auth import Attributes


@pytest.fixture
def auth(server):
    return server.auth


@pytest.fixture
def can(auth):
    """`can(user, "get", "deployments.apps/scale", "default", "web")`, or with a path for the resource."""

    def can(user, verb, target, namespace="", name="", fields=""):
        collection, _, subresource = target.partition("/")
        resource, _, group = collection.partition(".")
        try:
            auth.authorize(Attributes(user, verb, group, resource, subresource, namespace, name, target, fields))
        except Forbidden:
            return False
        return True

    return can


@pytest.fixture
async def account(api):
    return await api.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": "default", "name": "app"}})


@pytest.fixture
def make_pod(api, account):
    def make_pod(name, node, **spec):
        spec |= {"nodeName": node, "serviceAccountName": "app", "containers": [{"name": "main", "image": "busybox"}]}
        return api.create(PODS, {"metadata": {"namespace": "default", "name": name}, "spec": spec})

    return make_pod
