"""The built-in resources. Their types are imported for the type checker only, so this loads at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minikube.api.resource import Resource

if TYPE_CHECKING:
    from minikube.api.types import (
        admissionregistration,
        apiextensions,
        apiregistration,
        apps,
        authentication,
        authorization,
        autoscaling,
        autoscaling_v1,
        batch,
        certificates,
        coordination,
        core,
        discovery,
        events,
        flowcontrol,
        networking,
        node,
        policy,
        rbac,
        resource,
        scheduling,
        storage,
    )

BINDINGS: Resource[core.Binding] = Resource("v1", "bindings", "Binding")
COMPONENT_STATUSES: Resource[core.ComponentStatus] = Resource(
    "v1", "componentstatuses", "ComponentStatus", namespaced=False, short_names=("cs",)
)
CONFIG_MAPS: Resource[core.ConfigMap] = Resource("v1", "configmaps", "ConfigMap", short_names=("cm",))
ENDPOINTS: Resource[core.Endpoints] = Resource("v1", "endpoints", "Endpoints", short_names=("ep",))
EVENTS: Resource[core.Event] = Resource("v1", "events", "Event", short_names=("ev",))
LIMIT_RANGES: Resource[core.LimitRange] = Resource("v1", "limitranges", "LimitRange", short_names=("limits",))
NAMESPACES: Resource[core.Namespace] = Resource("v1", "namespaces", "Namespace", namespaced=False, short_names=("ns",))
NODES: Resource[core.Node] = Resource("v1", "nodes", "Node", namespaced=False, short_names=("no",))
PERSISTENT_VOLUME_CLAIMS: Resource[core.PersistentVolumeClaim] = Resource(
    "v1", "persistentvolumeclaims", "PersistentVolumeClaim", short_names=("pvc",)
)
PERSISTENT_VOLUMES: Resource[core.PersistentVolume] = Resource(
    "v1", "persistentvolumes", "PersistentVolume", namespaced=False, short_names=("pv",)
)
PODS: Resource[core.Pod] = Resource("v1", "pods", "Pod", short_names=("po",), categories=("all",))
POD_TEMPLATES: Resource[core.PodTemplate] = Resource("v1", "podtemplates", "PodTemplate")
REPLICATION_CONTROLLERS: Resource[core.ReplicationController] = Resource(
    "v1", "replicationcontrollers", "ReplicationController", short_names=("rc",), categories=("all",)
)
RESOURCE_QUOTAS: Resource[core.ResourceQuota] = Resource(
    "v1", "resourcequotas", "ResourceQuota", short_names=("quota",)
)
SECRETS: Resource[core.Secret] = Resource("v1", "secrets", "Secret")
SERVICE_ACCOUNTS: Resource[core.ServiceAccount] = Resource(
    "v1", "serviceaccounts", "ServiceAccount", short_names=("sa",)
)
SERVICES: Resource[core.Service] = Resource("v1", "services", "Service", short_names=("svc",), categories=("all",))
CONTROLLER_REVISIONS: Resource[apps.ControllerRevision] = Resource(
    "apps/v1", "controllerrevisions", "ControllerRevision"
)
DAEMON_SETS: Resource[apps.DaemonSet] = Resource(
    "apps/v1", "daemonsets", "DaemonSet", short_names=("ds",), categories=("all",)
)
DEPLOYMENTS: Resource[apps.Deployment] = Resource(
    "apps/v1", "deployments", "Deployment", short_names=("deploy",), categories=("all",)
)
REPLICA_SETS: Resource[apps.ReplicaSet] = Resource(
    "apps/v1", "replicasets", "ReplicaSet", short_names=("rs",), categories=("all",)
)
STATEFUL_SETS: Resource[apps.StatefulSet] = Resource(
    "apps/v1", "statefulsets", "StatefulSet", short_names=("sts",), categories=("all",)
)
EVENTS_V1: Resource[events.Event] = Resource("events.k8s.io/v1", "events", "Event", short_names=("ev",))
SELF_SUBJECT_REVIEWS: Resource[authentication.SelfSubjectReview] = Resource(
    "authentication.k8s.io/v1", "selfsubjectreviews", "SelfSubjectReview", namespaced=False
)
TOKEN_REVIEWS: Resource[authentication.TokenReview] = Resource(
    "authentication.k8s.io/v1", "tokenreviews", "TokenReview", namespaced=False
)
LOCAL_SUBJECT_ACCESS_REVIEWS: Resource[authorization.LocalSubjectAccessReview] = Resource(
    "authorization.k8s.io/v1", "localsubjectaccessreviews", "LocalSubjectAccessReview"
)
SELF_SUBJECT_ACCESS_REVIEWS: Resource[authorization.SelfSubjectAccessReview] = Resource(
    "authorization.k8s.io/v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview", namespaced=False
)
SELF_SUBJECT_RULES_REVIEWS: Resource[authorization.SelfSubjectRulesReview] = Resource(
    "authorization.k8s.io/v1", "selfsubjectrulesreviews", "SelfSubjectRulesReview", namespaced=False
)
SUBJECT_ACCESS_REVIEWS: Resource[authorization.SubjectAccessReview] = Resource(
    "authorization.k8s.io/v1", "subjectaccessreviews", "SubjectAccessReview", namespaced=False
)
HORIZONTAL_POD_AUTOSCALERS: Resource[autoscaling.HorizontalPodAutoscaler] = Resource(
    "autoscaling/v2",
    "horizontalpodautoscalers",
    "HorizontalPodAutoscaler",
    short_names=("hpa",),
    categories=("all",),
)
HORIZONTAL_POD_AUTOSCALERS_V1: Resource[autoscaling_v1.HorizontalPodAutoscaler] = Resource(
    "autoscaling/v1",
    "horizontalpodautoscalers",
    "HorizontalPodAutoscaler",
    short_names=("hpa",),
    categories=("all",),
)
CRON_JOBS: Resource[batch.CronJob] = Resource(
    "batch/v1", "cronjobs", "CronJob", short_names=("cj",), categories=("all",)
)
JOBS: Resource[batch.Job] = Resource("batch/v1", "jobs", "Job", categories=("all",))
CERTIFICATE_SIGNING_REQUESTS: Resource[certificates.CertificateSigningRequest] = Resource(
    "certificates.k8s.io/v1",
    "certificatesigningrequests",
    "CertificateSigningRequest",
    namespaced=False,
    short_names=("csr",),
)
INGRESS_CLASSES: Resource[networking.IngressClass] = Resource(
    "networking.k8s.io/v1", "ingressclasses", "IngressClass", namespaced=False
)
INGRESSES: Resource[networking.Ingress] = Resource("networking.k8s.io/v1", "ingresses", "Ingress", short_names=("ing",))
IP_ADDRESSES: Resource[networking.IPAddress] = Resource(
    "networking.k8s.io/v1", "ipaddresses", "IPAddress", namespaced=False, short_names=("ip",)
)
NETWORK_POLICIES: Resource[networking.NetworkPolicy] = Resource(
    "networking.k8s.io/v1", "networkpolicies", "NetworkPolicy", short_names=("netpol",)
)
SERVICE_CIDRS: Resource[networking.ServiceCIDR] = Resource(
    "networking.k8s.io/v1", "servicecidrs", "ServiceCIDR", namespaced=False
)
POD_DISRUPTION_BUDGETS: Resource[policy.PodDisruptionBudget] = Resource(
    "policy/v1", "poddisruptionbudgets", "PodDisruptionBudget", short_names=("pdb",)
)
CLUSTER_ROLE_BINDINGS: Resource[rbac.ClusterRoleBinding] = Resource(
    "rbac.authorization.k8s.io/v1", "clusterrolebindings", "ClusterRoleBinding", namespaced=False
)
CLUSTER_ROLES: Resource[rbac.ClusterRole] = Resource(
    "rbac.authorization.k8s.io/v1", "clusterroles", "ClusterRole", namespaced=False
)
ROLE_BINDINGS: Resource[rbac.RoleBinding] = Resource("rbac.authorization.k8s.io/v1", "rolebindings", "RoleBinding")
ROLES: Resource[rbac.Role] = Resource("rbac.authorization.k8s.io/v1", "roles", "Role")
CSI_DRIVERS: Resource[storage.CSIDriver] = Resource("storage.k8s.io/v1", "csidrivers", "CSIDriver", namespaced=False)
CSI_NODES: Resource[storage.CSINode] = Resource("storage.k8s.io/v1", "csinodes", "CSINode", namespaced=False)
CSI_STORAGE_CAPACITIES: Resource[storage.CSIStorageCapacity] = Resource(
    "storage.k8s.io/v1", "csistoragecapacities", "CSIStorageCapacity"
)
STORAGE_CLASSES: Resource[storage.StorageClass] = Resource(
    "storage.k8s.io/v1", "storageclasses", "StorageClass", namespaced=False, short_names=("sc",)
)
VOLUME_ATTACHMENTS: Resource[storage.VolumeAttachment] = Resource(
    "storage.k8s.io/v1", "volumeattachments", "VolumeAttachment", namespaced=False
)
VOLUME_ATTRIBUTES_CLASSES: Resource[storage.VolumeAttributesClass] = Resource(
    "storage.k8s.io/v1",
    "volumeattributesclasses",
    "VolumeAttributesClass",
    namespaced=False,
    short_names=("vac",),
)
MUTATING_WEBHOOK_CONFIGURATIONS: Resource[admissionregistration.MutatingWebhookConfiguration] = Resource(
    "admissionregistration.k8s.io/v1",
    "mutatingwebhookconfigurations",
    "MutatingWebhookConfiguration",
    namespaced=False,
    categories=("api-extensions",),
)
VALIDATING_ADMISSION_POLICIES: Resource[admissionregistration.ValidatingAdmissionPolicy] = Resource(
    "admissionregistration.k8s.io/v1",
    "validatingadmissionpolicies",
    "ValidatingAdmissionPolicy",
    namespaced=False,
    categories=("api-extensions",),
)
VALIDATING_ADMISSION_POLICY_BINDINGS: Resource[admissionregistration.ValidatingAdmissionPolicyBinding] = Resource(
    "admissionregistration.k8s.io/v1",
    "validatingadmissionpolicybindings",
    "ValidatingAdmissionPolicyBinding",
    namespaced=False,
    categories=("api-extensions",),
)
VALIDATING_WEBHOOK_CONFIGURATIONS: Resource[admissionregistration.ValidatingWebhookConfiguration] = Resource(
    "admissionregistration.k8s.io/v1",
    "validatingwebhookconfigurations",
    "ValidatingWebhookConfiguration",
    namespaced=False,
    categories=("api-extensions",),
)
CUSTOM_RESOURCE_DEFINITIONS: Resource[apiextensions.CustomResourceDefinition] = Resource(
    "apiextensions.k8s.io/v1",
    "customresourcedefinitions",
    "CustomResourceDefinition",
    namespaced=False,
    short_names=("crd", "crds"),
    categories=("api-extensions",),
)
API_SERVICES: Resource[apiregistration.APIService] = Resource(
    "apiregistration.k8s.io/v1", "apiservices", "APIService", namespaced=False, categories=("api-extensions",)
)
PRIORITY_CLASSES: Resource[scheduling.PriorityClass] = Resource(
    "scheduling.k8s.io/v1", "priorityclasses", "PriorityClass", namespaced=False, short_names=("pc",)
)
LEASES: Resource[coordination.Lease] = Resource("coordination.k8s.io/v1", "leases", "Lease")
RUNTIME_CLASSES: Resource[node.RuntimeClass] = Resource(
    "node.k8s.io/v1", "runtimeclasses", "RuntimeClass", namespaced=False
)
ENDPOINT_SLICES: Resource[discovery.EndpointSlice] = Resource("discovery.k8s.io/v1", "endpointslices", "EndpointSlice")
DEVICE_CLASSES: Resource[resource.DeviceClass] = Resource(
    "resource.k8s.io/v1", "deviceclasses", "DeviceClass", namespaced=False
)
RESOURCE_CLAIMS: Resource[resource.ResourceClaim] = Resource("resource.k8s.io/v1", "resourceclaims", "ResourceClaim")
RESOURCE_CLAIM_TEMPLATES: Resource[resource.ResourceClaimTemplate] = Resource(
    "resource.k8s.io/v1", "resourceclaimtemplates", "ResourceClaimTemplate"
)
RESOURCE_SLICES: Resource[resource.ResourceSlice] = Resource(
    "resource.k8s.io/v1", "resourceslices", "ResourceSlice", namespaced=False
)
FLOW_SCHEMAS: Resource[flowcontrol.FlowSchema] = Resource(
    "flowcontrol.apiserver.k8s.io/v1", "flowschemas", "FlowSchema", namespaced=False
)
PRIORITY_LEVEL_CONFIGURATIONS: Resource[flowcontrol.PriorityLevelConfiguration] = Resource(
    "flowcontrol.apiserver.k8s.io/v1", "prioritylevelconfigurations", "PriorityLevelConfiguration", namespaced=False
)

BUILT_IN: tuple[Resource[Any], ...] = tuple(row for row in globals().values() if isinstance(row, Resource))

# Measured when asked for, and never stored.
POD_METRICS: Resource[Any] = Resource("metrics.k8s.io/v1beta1", "pods", "PodMetrics")
NODE_METRICS: Resource[Any] = Resource("metrics.k8s.io/v1beta1", "nodes", "NodeMetrics", namespaced=False)
