"""envtest's start, by the steps, flags and polling intervals of controller-runtime's `Environment.Start`."""

import re
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from benchmarks.report import progress, spread, table, verdict
from minikube.api.errors import MkubeError
from minikube.client.kubeconfig import tls_client
from minikube.client.wire import DISCOVERY
from minikube.cluster import certificates
from minikube.cluster.certificates import CertKeyPair, Subject
from minikube.cluster.envtest import assets

ROWS = ("envtest-start",)
TITLE, TARGET = "envtest's start, to a first CRD served", 5
POLL_SECONDS, TIMEOUT_SECONDS = 0.1, 60
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}


@dataclass
class Program:
    path: Path
    log: Path
    process: "subprocess.Popen[bytes] | None" = None

    def has_flag(self, flag: str) -> bool:
        text = subprocess.run(
            [self.path, "--help"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True
        ).stdout
        return bool(re.search(rf"(?m)^\s*--{flag}\b", text.decode()))

    def start(self, flags: list[str], is_healthy: Callable[[], bool]) -> None:
        with self.log.open("w") as log:
            process = self.process = subprocess.Popen([self.path, *flags], stdout=log, stderr=log)
        poll(lambda: process.poll() is not None or is_healthy())
        if process.returncode is not None:
            raise MkubeError(f"{self.path.name} ended with code {process.returncode}: {self.log.read_text()}")

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait(TIMEOUT_SECONDS)


class Environment:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.folder = folder
        self.etcd = Program(programs / "etcd", folder / "etcd.log")
        self.api_server = Program(programs / "kube-apiserver", folder / "kube-apiserver.log")
        self.etcd_url, self.url = f"http://127.0.0.1:{free_port()}", f"https://127.0.0.1:{free_port()}"
        self.ca, self._client_ca, signer = (certificates.self_signed_ca(certificates.new_key()) for _ in range(3))
        serving = _issue(self.ca, Subject("localhost", hosts=("localhost", "127.0.0.1"), client=False))
        for name, pair in {"apiserver": serving, "sa-signer": signer, "client-ca": self._client_ca}.items():
            (folder / f"{name}.crt").write_text(pair.certificate)
            (folder / f"{name}.key").write_text(pair.key)
        self.anonymous = self.client(ssl.create_default_context(cadata=self.ca.certificate))
        self.admin = self.add_user("admin", "system:masters")

    def credential(self, name: str, *groups: str) -> CertKeyPair:
        return _issue(self._client_ca, Subject(name, groups))

    def add_user(self, name: str, *groups: str) -> httpx.Client:
        return self.client(tls_client(self.ca.certificate, *self.credential(name, *groups)))

    def client(self, tls: ssl.SSLContext) -> httpx.Client:
        once = httpx.Limits(max_keepalive_connections=0)  # So there is nothing to close.
        return httpx.Client(base_url=self.url, verify=tls, trust_env=False, timeout=TIMEOUT_SECONDS, limits=once)

    def start_etcd(self) -> None:
        flags = [f"--listen-client-urls={self.etcd_url}", f"--advertise-client-urls={self.etcd_url}"]
        flags += [f"--listen-peer-urls=http://127.0.0.1:{free_port()}", f"--data-dir={self.folder}/etcd"]
        flags += ["--unsafe-no-fsync=true"] if self.etcd.has_flag("unsafe-no-fsync") else []
        self.etcd.start(flags, lambda: self.anonymous.get(f"{self.etcd_url}/health").is_success)

    def start_api_server(self, *extra: str) -> None:
        flags = {
            "allow-privileged": "true",
            "authorization-mode": "RBAC",
            "bind-address": "127.0.0.1",
            "cert-dir": self.folder,
            "client-ca-file": self.folder / "client-ca.crt",
            "disable-admission-plugins": "ServiceAccount",
            "etcd-servers": self.etcd_url,
            "secure-port": self.url.rpartition(":")[2],
            "service-account-issuer": f"{self.url}/",
            "service-account-key-file": self.folder / "sa-signer.crt",
            "service-account-signing-key-file": self.folder / "sa-signer.key",
            "service-cluster-ip-range": "10.0.0.0/24",
            **({"insecure-port": 0} if self.api_server.has_flag("insecure-port") else {}),
        }
        replaced = {flag.partition("=")[0] for flag in extra}
        usual = [f"--{name}={value}" for name, value in flags.items() if f"--{name}" not in replaced]
        self.api_server.start([*usual, *extra], lambda: self.anonymous.get("/healthz").is_success)
        for root in ("/api", "/apis"):
            self.admin.get(root, headers={"Accept": DISCOVERY}).raise_for_status()
        poll(lambda: self.admin.get("/api/v1/namespaces/default").is_success, POLL_SECONDS / 2)

    def install(self, definition: Any) -> None:
        spec = definition["spec"]
        self.admin.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=definition).raise_for_status()
        poll(
            lambda: (
                spec["names"]["plural"] in self.admin.get(f"/apis/{spec['group']}/{spec['versions'][0]['name']}").text
            )
        )


@contextmanager
def prepared(programs: Path) -> Iterator[Environment]:
    """With its certificates made, and nothing started."""
    with tempfile.TemporaryDirectory(prefix="envtest-") as folder, ExitStack() as stack:
        environment = Environment(programs, Path(folder))
        stack.callback(environment.etcd.stop)
        stack.callback(environment.api_server.stop)
        yield environment


def real_programs(folder: Path) -> Path:
    """Fills the folder with links to Kubernetes' own, from PATH."""
    for name in ("etcd", "kube-apiserver"):
        if (path := shutil.which(name)) is None:
            raise MkubeError(f"{name} is not on PATH; scripts/benchmark installs it")
        (folder / name).symlink_to(path)
    return folder


def measure(rounds: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        sides = assets.write(controllers=False), real_programs(Path(folder))
        ours, theirs = zip(*([_seconds_to_start(side) for side in sides] for _ in range(rounds)), strict=True)
    ratio = median(theirs) / median(ours)
    cells = [TITLE, spread(ours, " s"), spread(theirs, " s"), f"{ratio:.1f}", f"{TARGET}, {verdict(ratio >= TARGET)}"]
    return table(["Work", "mkube", "Kubernetes", "Times better", "Target"], [cells])


def _seconds_to_start(programs: Path) -> float:
    with prepared(programs) as environment:
        began = time.perf_counter()
        environment.start_etcd()
        # Without a default route, the real one cannot find an address to advertise.
        environment.start_api_server("--advertise-address=192.0.2.1")
        environment.install(DEFINITION)
        seconds = time.perf_counter() - began
    progress(f"envtest from {programs}: {seconds:.2f} s")
    return seconds


def poll(is_done: Callable[[], bool], interval: float = POLL_SECONDS) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if is_done():
                return
        time.sleep(interval)
    raise MkubeError(f"envtest's control plane was not ready in {TIMEOUT_SECONDS} s")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _issue(ca: CertKeyPair, subject: Subject) -> CertKeyPair:
    key = certificates.new_key()
    return CertKeyPair(certificates.issue(ca, subject, certificates.public_key_of(key)), key)
