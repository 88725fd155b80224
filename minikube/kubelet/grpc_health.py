"""One call of the gRPC health protocol. Its two messages have one field each, so they are encoded by hand."""

from minikube.api import varint
from minikube.kubelet import grpc
from minikube.kubelet.handlers import USER_AGENT, Unhealthy, connection_to

CHECK = "/grpc.health.v1.Health/Check"
STATUSES = {b"\x08\x01": "SERVING", b"\x08\x02": "NOT_SERVING", b"\x08\x03": "SERVICE_UNKNOWN"}


async def check(netns: str, host: str, port: int, service: str) -> None:
    request = varint.delimited(1, service) if service else b""
    try:
        async with connection_to(netns, host, port) as pipe:
            response = await grpc.call(pipe, f"{host}:{port}", CHECK, request, USER_AGENT)
    except grpc.RpcError as error:
        if error.code == "Unimplemented":
            problem = "this server does not implement the grpc health protocol (grpc.health.v1.Health)"
        else:
            problem = f"health rpc probe failed: {error.description}"
        raise Unhealthy(f"error: {problem}") from error
    if (status := STATUSES.get(response[:2], "UNKNOWN")) != "SERVING":
        raise Unhealthy(f'service unhealthy (responded with "{status}")')
