"""kube-apiserver's flags. Each is honoured, or changes no answer of the API, or is refused by name."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

ADVICE = "remove it, or run this suite on the real kube-apiserver"
# Logging and tuning; the address of endpoints that are not made; and keys, since only its own tokens are accepted.
NO_EFFECT = (
    "v vmodule logtostderr alsologtostderr profiling enable-priority-and-fairness max-requests-inflight "
    "max-mutating-requests-inflight watch-cache storage-media-type advertise-address service-account-key-file"
)
# What mkube does in any case.
ALWAYS_TRUE = "allow-privileged anonymous-auth enable-aggregator-routing enable-bootstrap-token-auth"
# Gates that are on in Kubernetes 1.34, and that suites written for earlier versions turn on.
GATES_ON = (
    "CRDValidationRatcheting CustomResourceFieldSelectors CustomResourceValidationExpressions "
    "AdmissionWebhookMatchConditions ValidatingAdmissionPolicy ServerSideApply ServerSideFieldValidation "
    "DynamicResourceAllocation DRAAdminAccess DRAPrioritizedList DRAResourceClaimDeviceStatus "
    "InPlacePodVerticalScaling SidecarContainers PodSchedulingReadiness VolumeAttributesClass WatchList"
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        sys.exit(f"error: {message}")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser("kube-apiserver", description="mkube's API server, for envtest.", allow_abbrev=False)
    add = parser.add_argument
    add("--bind-address", default="127.0.0.1")
    add("--secure-port", type=int, default=6443)
    add("--cert-dir", default=".", help="Has apiserver.crt and apiserver.key.")
    add("--tls-cert-file")
    add("--tls-private-key-file")
    add("--client-ca-file")
    add("--token-auth-file")
    add("--proxy-client-cert-file")
    add("--proxy-client-key-file")
    add("--requestheader-client-ca-file", help="For aggregated servers. This server takes no user from a header.")
    add("--requestheader-allowed-names", type=words, action="extend", default=[])
    add("--requestheader-username-headers", type=only("X-Remote-User"))
    add("--requestheader-uid-headers", type=only("X-Remote-Uid"))
    add("--requestheader-group-headers", type=only("X-Remote-Group"))
    add("--requestheader-extra-headers-prefix", type=only("X-Remote-Extra-"))
    add("--audit-policy-file")
    add("--audit-log-path")
    add("--etcd-servers", type=words, required=True)
    add("--authorization-mode", type=only("Node", "RBAC"), action="extend", default=[])
    add("--service-account-issuer", action="append", default=[])
    add("--service-account-signing-key-file")
    add("--api-audiences", type=words, action="extend", default=[])
    add("--enable-admission-plugins", type=words, action="extend", default=[])
    add("--disable-admission-plugins", type=words, action="extend", default=[])
    add("--service-cluster-ip-range", default="10.0.0.0/24")
    add("--service-node-port-range", type=port_range, default="30000-32767")
    add("--feature-gates", type=only(*(f"{gate}=true" for gate in GATES_ON.split())))
    add("--runtime-config", type=words, action="extend", default=[])
    add("--controllers", action="store_true", help="Collect garbage, and empty deleted namespaces.")
    for name in ALWAYS_TRUE.split():
        add(f"--{name}", nargs="?", type=only("true"), metavar="true")
    for name in NO_EFFECT.split():
        add(*(["-v"] if name == "v" else []), f"--{name}", nargs="?", help="No effect.")
    # envtest asks for plain HTTP if the help names this.
    add("--insecure-port", type=only("0"), help=argparse.SUPPRESS)
    flags, unknown = parser.parse_known_args([word for word in arguments if word])  # envtest's templates leave blanks.
    if unknown:
        parser.error(f"mkube does not support {unknown[0].partition('=')[0]}; {ADVICE}")
    if "RBAC" not in flags.authorization_mode:
        parser.error("mkube always authorizes by RBAC; pass --authorization-mode=RBAC")
    if flags.audit_log_path == "-":
        parser.error("mkube writes the audit log only to a file; give --audit-log-path one")
    if len(flags.service_account_issuer) > 1:
        parser.error(f"mkube does not support a second --service-account-issuer; {ADVICE}")
    return flags


def words(text: str) -> list[str]:
    return [word for each in text.split(",") if (word := each.strip())]


def only(*supported: str) -> Callable[[str], list[str]]:
    def check(text: str) -> list[str]:
        if others := [word for word in words(text) if word not in supported]:
            raise argparse.ArgumentTypeError(f"mkube does not support {others[0]}; {ADVICE}")
        return words(text)

    return check


def port_range(text: str) -> range:
    first, last = map(int, text.split("-"))
    if not 0 < first <= last < 65536:
        raise ValueError(text)
    return range(first, last + 1)
