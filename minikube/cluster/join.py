"""Join tokens, and joining with one. A token is a bootstrap token and the public key of the cluster's CA."""

import asyncio
import re
from collections.abc import Sequence

from minikube.api.errors import MkubeError, Unauthorized, Unreachable
from minikube.api.resources import SECRETS
from minikube.client.http import HttpClient
from minikube.client.kubeconfig import ClientConfig, tls_client
from minikube.cluster import certificates, kubeconfig, lifecycle
from minikube.cluster.config import NodeConfig
from minikube.cluster.folder import Folder
from minikube.cluster.pki import stored_certificate
from minikube.cluster.purge import purge
from minikube.cluster.remote_control_plane import request_certificate

TOKEN = re.compile(r"(?P<secret>[a-z0-9]{6}\.[a-z0-9]{16})\.(?P<pin>0[23][0-9a-f]{64})")


async def create_token(folder: Folder, seconds: float) -> str:
    from minikube.apiserver.auth import new_bootstrap_token

    secret, stored = new_bootstrap_token(seconds)
    async with HttpClient(ClientConfig(socket=folder.api_socket)) as client:
        await client.request("POST", SECRETS.path("kube-system"), stored)
    return f"{secret}.{certificates.pin_of(stored_certificate(folder, 'ca'))}"


def join(folder: Folder, servers: Sequence[str], token: str, node: NodeConfig, options: lifecycle.UpOptions) -> None:
    """Return once this machine takes pods."""
    with folder.locked():
        if lifecycle.recover(folder) or folder.holds_data():
            raise MkubeError(
                f'this machine already has a cluster "{folder.name}"; resume it with {folder.command("up")}, '
                f"remove it with {folder.command('down --purge')}, or join under another --name"
            )
        try:
            asyncio.run(_get_credentials(folder, servers, token, node.name))
        except BaseException:
            purge(folder)
            raise
        settings = {**options.settings, "joined": servers[0], "nodes": [node]}
        lifecycle.up_locked(folder, lifecycle.UpOptions(ports=options.ports, settings=settings))


async def _get_credentials(folder: Folder, servers: Sequence[str], token: str, node: str) -> None:
    try:
        if (parts := TOKEN.fullmatch(token.strip())) is None:
            raise ValueError
        anchor = certificates.anchor_for(parts["pin"])
    except ValueError:
        raise MkubeError("that is not a whole join token; copy it again from `mkube token create`") from None
    # The handshake checks the pin, so the secret is never shown to a server that the CA did not sign.
    async with HttpClient(ClientConfig(tuple(servers), tls=tls_client(anchor), token=parts["secret"])) as client:
        try:
            pair = await request_certificate(client, folder, node)
        except Unauthorized as error:
            raise MkubeError("the token has expired or was withdrawn; get another with `mkube token create`") from error
        except Unreachable as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise MkubeError(
                    f"{servers[0]} is not the cluster that made this token, or not by that address; "
                    "use the command as `mkube token create` prints it"
                ) from error
            raise MkubeError(f"{error}; check that the cluster is up, with --listen on that address") from error
    kubeconfig.write(folder, servers, anchor, *pair)
