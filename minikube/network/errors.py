from minikube.api.errors import MkubeError


class NetworkError(MkubeError):
    """The kernel or a helper program refused to do something for the cluster's network."""
