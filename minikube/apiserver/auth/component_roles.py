"""The roles of Kubernetes' own components and add-ons, so that the real ones run against mkube."""

from minikube.apiserver.auth.policy_rules import (
    CERTIFICATES,
    COORDINATION,
    READ,
    RECORD_EVENTS,
    RESOURCE,
    STORAGE,
    WRITE,
    rule,
)

SIGNER_NAMES = ("kube-apiserver-client", "kube-apiserver-client-kubelet", "kubelet-serving", "legacy-unknown")

COMPONENT_RULES = {
    **{
        f"system:{CERTIFICATES}:{signer}-approver": [
            rule("approve", "signers", CERTIFICATES, names=f"kubernetes.io/{signer}")
        ]
        for signer in SIGNER_NAMES
    },
    **{
        f"system:{CERTIFICATES}:certificatesigningrequests:{client}": [
            rule("create", f"certificatesigningrequests/{client}", CERTIFICATES)
        ]
        for client in ("nodeclient", "selfnodeclient")
    },
    "system:kubelet-api-admin": [
        rule(f"{READ} proxy", "nodes"),
        rule("*", "nodes/configz nodes/healthz nodes/log nodes/metrics nodes/pods nodes/proxy nodes/stats"),
    ],
    "system:node-bootstrapper": [rule(f"create {READ}", "certificatesigningrequests", "certificates.k8s.io")],
    "system:node-problem-detector": [rule("get", "nodes"), rule("patch", "nodes/status"), *RECORD_EVENTS],
    "system:node-proxier": [
        rule("list watch", "endpoints services"),
        rule(READ, "nodes"),
        rule("list watch", "servicecidrs", "networking.k8s.io"),
        rule("list watch", "endpointslices", "discovery.k8s.io"),
        *RECORD_EVENTS,
    ],
    "system:persistent-volume-provisioner": [
        rule(f"create delete {READ}", "persistentvolumes"),
        rule(f"update {READ}", "persistentvolumeclaims"),
        rule(READ, "storageclasses", "storage.k8s.io"),
        rule("watch", "events"),
        *RECORD_EVENTS,
    ],
    "system:heapster": [rule(READ, "events namespaces nodes pods"), rule(READ, "deployments", "extensions")],
    "system:kube-aggregator": [rule(READ, "endpoints services")],
    "system:kube-controller-manager": [
        rule("create", "serviceaccounts/token"),
        rule("create delete get update", "secrets"),
        rule("create get update", "serviceaccounts"),
        rule("get", "configmaps namespaces"),
        rule("list watch", "*", "*"),
        rule("create", "tokenreviews", "authentication.k8s.io"),
        rule("create", "subjectaccessreviews", "authorization.k8s.io"),
        rule("create", "leases", COORDINATION),
        rule("get update", "leases", COORDINATION, names="kube-controller-manager"),
        *RECORD_EVENTS,
    ],
    "system:kube-dns": [rule("list watch", "endpoints services")],
    "system:kube-scheduler": [
        rule("create", "bindings pods/binding"),
        rule(f"{READ} delete", "pods"),
        rule(READ, "namespaces nodes persistentvolumeclaims persistentvolumes replicationcontrollers services"),
        rule("patch update", "pods/status"),
        rule("update", "pods/finalizers"),
        rule(READ, "replicasets statefulsets", "apps"),
        rule("create", "tokenreviews", "authentication.k8s.io"),
        rule("create", "subjectaccessreviews", "authorization.k8s.io"),
        rule("create", "leases", COORDINATION),
        rule(f"{READ} {WRITE}", "leasecandidates", COORDINATION),
        rule(f"{READ} update", "leases", COORDINATION, names="kube-scheduler"),
        rule(READ, "replicasets", "extensions"),
        rule(READ, "poddisruptionbudgets", "policy"),
        rule(f"{READ} patch update", "resourceclaims resourceclaims/status", RESOURCE),
        rule(READ, "deviceclasses resourceslices", RESOURCE),
        rule(READ, "csidrivers csinodes csistoragecapacities volumeattachments", STORAGE),
        *RECORD_EVENTS,
    ],
    # Bound to nobody: what a node may do is decided in `nodes.py`, by the pods that it runs.
    "system:node": [
        rule("create", "pods/eviction serviceaccounts/token"),
        rule(f"{READ} create delete", "pods"),
        rule(f"{READ} create patch update", "nodes"),
        rule("create patch update", "events"),
        rule("get", "endpoints persistentvolumeclaims persistentvolumes serviceaccounts"),
        rule(READ, "configmaps secrets services"),
        rule("get patch update", "persistentvolumeclaims/status"),
        rule("patch update", "nodes/status pods/status"),
        rule("create", "tokenreviews", "authentication.k8s.io"),
        rule("create", "localsubjectaccessreviews subjectaccessreviews", "authorization.k8s.io"),
        rule(f"{READ} create", "certificatesigningrequests", CERTIFICATES),
        rule("create delete get patch update", "leases", COORDINATION),
        rule(READ, "runtimeclasses", "node.k8s.io"),
        rule("deletecollection", "resourceslices", RESOURCE),
        rule("get", "resourceclaims", RESOURCE),
        rule("create delete get patch update", "csinodes", STORAGE),
        rule("get", "volumeattachments", STORAGE),
        rule(READ, "csidrivers", STORAGE),
    ],
    "system:volume-scheduler": [
        rule(f"{READ} patch update", "persistentvolumeclaims persistentvolumes"),
        rule(READ, "storageclasses", STORAGE),
    ],
}
# By namespace and name.
NAMESPACED_RULES = {
    ("kube-public", "system:controller:bootstrap-signer"): [
        rule(READ, "configmaps"),
        rule("update", "configmaps", names="cluster-info"),
        *RECORD_EVENTS,
    ],
    ("kube-system", "extension-apiserver-authentication-reader"): [
        rule(READ, "configmaps", names="extension-apiserver-authentication")
    ],
    ("kube-system", "system::leader-locking-kube-controller-manager"): [
        rule("get update", "configmaps", names="kube-controller-manager"),
        rule("watch", "configmaps"),
        rule(f"{READ} create update", "leasecandidates leases", COORDINATION),
    ],
    ("kube-system", "system::leader-locking-kube-scheduler"): [
        rule("get update", "configmaps", names="kube-scheduler"),
        rule("watch", "configmaps"),
        rule(f"{READ} create update", "leasecandidates leases", COORDINATION),
    ],
    ("kube-system", "system:controller:bootstrap-signer"): [rule(READ, "secrets")],
    ("kube-system", "system:controller:cloud-provider"): [rule(f"{READ} create", "configmaps")],
    ("kube-system", "system:controller:token-cleaner"): [rule(f"{READ} delete", "secrets"), *RECORD_EVENTS],
}
