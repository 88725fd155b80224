"""What can go wrong in the runtime. Each message names the cause.

RuntimeFailure      the machine or the supervisor could not do it
  StartError        a sandbox or a command could not start
    SubPathError    a mount's sub-path leaves its volume
  Gone              no such sandbox or container, or it no longer runs
"""

from minikube.api.errors import MkubeError


class RuntimeFailure(MkubeError):
    pass


class StartError(RuntimeFailure):
    pass


class SubPathError(StartError):
    pass


class Gone(RuntimeFailure):
    pass
