"""The API over HTTP. Importing this loads uvicorn, which the registry does without."""

from minikube.apiserver.http.listener import serve

__all__ = ["serve"]
