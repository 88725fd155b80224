"""How a component in a process of its own learns the cluster's ranges."""

from contextlib import suppress

from minikube.api.address_plan import DEFAULT_PLAN, POD_RANGE_ANNOTATION, AddressPlan
from minikube.api.errors import Forbidden, NotFound
from minikube.api.meta import annotations_of
from minikube.api.resources import SERVICE_CIDRS
from minikube.client.protocol import Client, Scope


async def fetch_plan(client: Client) -> AddressPlan:
    """From the default ServiceCIDR. Another Kubernetes may not show that, and names no pod range on it."""
    with suppress(Forbidden, NotFound):
        for found in (await client.list(SERVICE_CIDRS, Scope(fields="metadata.name=kubernetes"))).items:
            services = next((each for each in found["spec"]["cidrs"] if ":" not in each), str(DEFAULT_PLAN.services))
            return AddressPlan.of(annotations_of(found).get(POD_RANGE_ANNOTATION, str(DEFAULT_PLAN.pods)), services)
    return DEFAULT_PLAN
