"""The checks behind /healthz, /livez and /readyz."""

import asyncio

from minikube.api.errors import MkubeError
from minikube.apiserver.server import ApiServer

STORE_CHECK_SECONDS = 2


async def run_checks(server: ApiServer, probe: str) -> dict[str, str | None]:
    """Why each check failed, or None if it passed."""
    failures: dict[str, str | None] = {"ping": None}
    if probe != "livez":
        try:  # It has Kubernetes' name, whichever store is in use.
            await asyncio.wait_for(server.registry.store.sync(), STORE_CHECK_SECONDS)
            failures["etcd"] = None
        except (MkubeError, TimeoutError):
            failures["etcd"] = "the store does not answer"
    if probe == "readyz":
        failures |= {name: check() for name, check in server.registry.settings.readiness.items()}
    return failures


def report(probe: str, failures: dict[str, str | None], *, verbose: bool) -> tuple[bytes, int]:
    """The body, and the status code."""
    failed = any(failures.values())
    if not failed and not verbose:
        return b"ok", 200
    lines = [f"[-]{name} failed: {why}" if why else f"[+]{name} ok" for name, why in failures.items()]
    lines.append(f"{probe} check {'failed' if failed else 'passed'}\n")
    return "\n".join(lines).encode(), 500 if failed else 200
