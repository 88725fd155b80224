"""Checks of security contexts."""

import re

from minikube.api import names
from minikube.api.kinds.formats import check_relative_path
from minikube.api.validation.field import Field

LARGEST_ID = 2**31 - 1
SYSCTL = r"([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
PROFILE_TYPES = ("Localhost", "RuntimeDefault", "Unconfined")
SHARED_BY = {"hostNetwork": ("net.",), "hostIPC": ("kernel.sem", "kernel.shm", "kernel.msg", "fs.mqueue.")}
NOT_ON_WINDOWS = (
    *("appArmorProfile", "seLinuxOptions", "seLinuxChangePolicy", "seccompProfile", "runAsUser", "runAsGroup"),
    *("fsGroup", "fsGroupChangePolicy", "supplementalGroups", "supplementalGroupsPolicy", "sysctls"),
    *("capabilities", "readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount"),
)


def check_pod_security(spec: Field) -> None:
    if "os" in spec and spec["os"].get("name") == "windows":
        for field in spec.present("hostUsers", "hostPID", "hostIPC", "shareProcessNamespace", "resources"):
            field.forbidden("cannot be set for a windows pod")
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        Field(True, spec["securityContext"], "shareProcessNamespace").invalid(
            "ShareProcessNamespace and HostPID cannot both be enabled"
        )
    if spec.get("hostUsers") is False:
        for shared in spec.present("hostNetwork", "hostPID", "hostIPC"):
            shared.forbidden("when `hostUsers` is false")
        for container in (*spec.each("initContainers"), *spec.each("containers"), *spec.each("ephemeralContainers")):
            if container.get("volumeDevices"):
                container["volumeDevices"].forbidden("when `hostUsers` is false")
    context = spec["securityContext"]
    if not context.value:
        return
    for number in (context["fsGroup"], *context.each("supplementalGroups")):
        number.between(0, LARGEST_ID)
    _check_shared_options(context, spec)
    _check_sysctls(context, spec)
    context["fsGroupChangePolicy"].one_of("Always", "OnRootMismatch")
    context["supplementalGroupsPolicy"].one_of("Merge", "Strict")
    context["seLinuxChangePolicy"].one_of("Recursive")


def check_container_security(context: Field, spec: Field) -> None:
    _check_shared_options(context, spec)
    if context["procMount"].one_of("Default", "Unmasked").value == "Unmasked" and spec.get("hostUsers", True):
        context["procMount"].invalid("`hostUsers` must be false to use `Unmasked`")
    if context.get("allowPrivilegeEscalation") is False:
        if context.get("privileged"):
            context.invalid("cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
        if "CAP_SYS_ADMIN" in context["capabilities"].get("add", ()):
            context.invalid("cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN")


def _check_shared_options(context: Field, spec: Field) -> None:
    if "windowsOptions" in context:
        _check_windows_options(context["windowsOptions"], spec)
    for field in context.present(*NOT_ON_WINDOWS) if spec["os"].get("name") == "windows" else ():
        field.forbidden("cannot be set for a windows pod")
    for number in context.present("runAsUser", "runAsGroup"):
        number.between(0, LARGEST_ID)
    for profile in context.present("seccompProfile", "appArmorProfile"):
        system = "seccomp" if profile.name == "seccompProfile" else "AppArmor"
        profile["type"].required(f"type is required when {profile.name} is set").one_of(*PROFILE_TYPES)
        local = profile["localhostProfile"]
        if profile.get("type") != "Localhost":
            if local:
                local.invalid(f"can only be set when {system} type is Localhost")
        elif not local:
            local.missing(f"must be set when {system} type is Localhost")
        elif system == "seccomp":
            check_relative_path(local)


def _check_windows_options(options: Field, spec: Field) -> None:
    if spec["os"].get("name") == "linux":
        options.forbidden("windows options cannot be set for a linux pod")
    options["gmsaCredentialSpecName"].follows(names.dns_subdomain)
    for field in options.present("gmsaCredentialSpec", "runAsUserName"):
        if not field.value:
            field.invalid(f"{field.name} cannot be an empty string")
    if options.get("hostProcess") and not spec.get("hostNetwork"):
        Field(False, spec, "hostNetwork").invalid("hostNetwork must be true if pod contains any hostProcess containers")


def _check_sysctls(context: Field, spec: Field) -> None:
    seen: set[str] = set()
    for sysctl in context.each("sysctls"):
        name = sysctl["name"].required()
        if not name:
            continue
        if len(name.value) > 253 or not re.fullmatch(SYSCTL, name.value):
            name.invalid(f"must have at most 253 characters and match regex ^{SYSCTL}$")
        name.unique(seen)
        for flag, prefixes in SHARED_BY.items():
            if spec.get(flag) and name.value.replace("/", ".").startswith(prefixes):
                name.invalid(f"may not be specified when '{flag}' is true")
