"""The kinds of v1, the core group."""

# ruff: noqa: F403
from minikube.api.types.core.containers import *
from minikube.api.types.core.legacy_volumes import *
from minikube.api.types.core.namespaces import *
from minikube.api.types.core.nodes import *
from minikube.api.types.core.persistent_volumes import *
from minikube.api.types.core.placement import *
from minikube.api.types.core.pods import *
from minikube.api.types.core.references import *
from minikube.api.types.core.security import *
from minikube.api.types.core.services import *
from minikube.api.types.core.volumes import *
