"""mkube: a miniature but real Kubernetes."""

__version__ = "0.1.0"
KUBERNETES_VERSION = "v1.34.3"
