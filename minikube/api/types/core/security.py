"""What a pod and its containers are allowed to do."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, REQUIRED, Int64, OneOf


class Capabilities(TypedDict, total=False):
    add: Annotated[list[str], 1]
    drop: Annotated[list[str], 2]


class SELinuxOptions(TypedDict, total=False):
    user: Annotated[str, 1]
    role: Annotated[str, 2]
    type: Annotated[str, 3]
    level: Annotated[str, 4]


class WindowsSecurityContextOptions(TypedDict, total=False):
    gmsaCredentialSpecName: Annotated[str, 1, POINTER]
    gmsaCredentialSpec: Annotated[str, 2, POINTER]
    runAsUserName: Annotated[str, 3, POINTER]
    hostProcess: Annotated[bool, 4, POINTER]


class SeccompProfile(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED, OneOf("Localhost RuntimeDefault Unconfined")]
    localhostProfile: Annotated[str, 2, POINTER]


class AppArmorProfile(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED, OneOf("Localhost RuntimeDefault Unconfined")]
    localhostProfile: Annotated[str, 2, POINTER]


class SecurityContext(TypedDict, total=False):
    capabilities: Annotated[Capabilities, 1, POINTER]
    privileged: Annotated[bool, 2, POINTER]
    seLinuxOptions: Annotated[SELinuxOptions, 3, POINTER]
    windowsOptions: Annotated[WindowsSecurityContextOptions, 10, POINTER]
    runAsUser: Annotated[Int64, 4, POINTER]
    runAsGroup: Annotated[Int64, 8, POINTER]
    runAsNonRoot: Annotated[bool, 5, POINTER]
    readOnlyRootFilesystem: Annotated[bool, 6, POINTER]
    allowPrivilegeEscalation: Annotated[bool, 7, POINTER]
    procMount: Annotated[str, 9, POINTER, OneOf("Default Unmasked")]
    seccompProfile: Annotated[SeccompProfile, 11, POINTER]
    appArmorProfile: Annotated[AppArmorProfile, 12, POINTER]


class Sysctl(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    value: Annotated[str, 2, REQUIRED]


class PodSecurityContext(TypedDict, total=False):
    seLinuxOptions: Annotated[SELinuxOptions, 1, POINTER]
    windowsOptions: Annotated[WindowsSecurityContextOptions, 8, POINTER]
    runAsUser: Annotated[Int64, 2, POINTER]
    runAsGroup: Annotated[Int64, 6, POINTER]
    runAsNonRoot: Annotated[bool, 3, POINTER]
    supplementalGroups: Annotated[list[Int64], 4]
    supplementalGroupsPolicy: Annotated[str, 12, POINTER, OneOf("Merge Strict")]
    fsGroup: Annotated[Int64, 5, POINTER]
    sysctls: Annotated[list[Sysctl], 7]
    fsGroupChangePolicy: Annotated[str, 9, POINTER, OneOf("Always OnRootMismatch")]
    seccompProfile: Annotated[SeccompProfile, 10, POINTER]
    appArmorProfile: Annotated[AppArmorProfile, 11, POINTER]
    seLinuxChangePolicy: Annotated[str, 13, POINTER]
