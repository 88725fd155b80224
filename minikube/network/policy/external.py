"""Evicts the pods that NetworkPolicies select from the nodes that Kubernetes' own kubelet runs."""

from contextlib import suppress

from minikube.api import kubelets, network_policies, pods
from minikube.api.errors import NotFound
from minikube.api.meta import is_deleting, key_of, labels_of
from minikube.api.resource import Key, Object
from minikube.api.resources import NETWORK_POLICIES, NODES, PODS
from minikube.client.context import Context
from minikube.client.disrupt import disrupt
from minikube.client.informer import by_node
from minikube.client.loop import Loop

REASON = "NetworkPolicyNotEnforced"


async def evict_selected_pods(context: Context) -> None:
    nodes, all_pods = await context.informer(NODES), await context.informer(PODS)
    policies = await context.informer(NETWORK_POLICIES)

    def is_on_external_node(pod: Object) -> bool:
        return kubelets.is_external(nodes.get(Key("", pod["spec"].get("nodeName", ""))) or {})

    def on_policy(policy: Object) -> list[Key]:
        return [key_of(pod) for pod in all_pods.in_namespace(key_of(policy).namespace) if is_on_external_node(pod)]

    def on_pod(old: Object | None, new: Object | None) -> list[Key]:
        return [key_of(new)] if new and is_on_external_node(new) else []

    def on_node(old: Object | None, new: Object | None) -> list[Key]:
        became_external = new and kubelets.is_external(new) and not kubelets.is_external(old or {})
        return list(map(key_of, all_pods.index(by_node)[key_of(new).name])) if new and became_external else []

    async def reconcile(key: Key) -> None:
        pod = all_pods.get(key)
        if pod is None or is_deleting(pod) or pods.is_finished(pod) or not is_on_external_node(pod):
            return
        policy = network_policies.first_selecting(policies.in_namespace(key.namespace), labels_of(pod), pod["spec"])
        if policy is None:
            return
        why = network_policies.not_enforced(policy, pod["spec"]["nodeName"])
        if pods.is_mirror(pod):
            context.events.warning(pod, REASON, f"{why}; the API cannot stop a static pod, so remove its file")
            return
        context.events.warning(pod, REASON, f"the pod is evicted, because {why}")
        with suppress(NotFound):
            await disrupt(context.client, pod, REASON, why)
            await all_pods.catch_up_on_delete(pod)

    loop = Loop("network-policy-eviction", reconcile, workers=2)
    loop.follow(policies, on_policy)
    loop.follow_changes(all_pods, on_pod, if_any=policies)
    loop.follow_changes(nodes, on_node, if_any=policies)
    await loop.run()
