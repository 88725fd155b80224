"""The operator's admission webhooks, for what a schema cannot say. kopf serves them, and configures the cluster.

kopf run --standalone --all-namespaces examples/operator/websites.py examples/operator/webhooks.py
"""

import os
import subprocess
import tempfile

import kopf
from kubernetes import client

WEBSITES = ("example.com", "v1", "websites")
NAMESPACE = os.environ.get("POD_NAMESPACE")  # Set only by deploy.yaml.


@kopf.on.startup()
def configure_webhooks(settings, **_):
    settings.admission.server = serve
    settings.admission.managed = "websites.example.com"


async def serve(handle):
    """Yields how the API server is to call: by URL on your machine, or by Service in a pod."""
    host, address, port = (f"websites.{NAMESPACE}.svc", None, 9443) if NAMESPACE else ("localhost", "127.0.0.1", None)
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = f"{folder}/tls.crt", f"{folder}/tls.key"
        openssl = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-out", certificate, "-keyout", key]
        names = ["-subj", "/CN=websites", "-addext", f"subjectAltName=DNS:{host}"]
        subprocess.run([*openssl, *names, "-days", "365"], check=True, capture_output=True)
        files = {"certfile": certificate, "pkeyfile": key, "cafile": certificate}
        async for config in kopf.WebhookServer(addr=address, port=port, host=host, **files)(handle):
            service = {"namespace": NAMESPACE, "name": "websites", "port": 443}
            yield {"service": service, "caBundle": config["caBundle"]} if NAMESPACE else config


@kopf.on.mutate(*WEBSITES, id="default-text", operations=["CREATE", "UPDATE"])
def default_text(name, spec, patch, **_):
    if "text" not in spec:
        patch.spec["text"] = f"Welcome to {name}"


@kopf.on.validate(*WEBSITES, id="free-name", operations=["CREATE"])
def refuse_a_taken_name(name, namespace, **_):
    if client.CoreV1Api().list_namespaced_service(namespace, field_selector=f"metadata.name={name}").items:
        raise kopf.AdmissionError(f"the Service {name} already exists; choose another name", code=409)
