"""The process that stands in for kube-apiserver."""

import gc
import socket
import sys

from minikube.cluster.envtest import flags


def main() -> None:
    gc.disable()  # `memory` collects, once start-up is over.
    given = flags.parse(sys.argv[1:])
    # Before the slow imports, so that envtest's health check waits in the backlog and does not sleep between tries.
    try:
        family = socket.AF_INET6 if ":" in given.bind_address else socket.AF_INET
        listener = socket.create_server((given.bind_address, given.secure_port), family=family)
    except (OSError, OverflowError) as error:
        sys.exit(
            f"error: cannot listen on --bind-address={given.bind_address} --secure-port={given.secure_port}: {error}"
        )

    import uvloop

    from minikube.api.errors import MkubeError
    from minikube.cluster.envtest import server

    try:
        uvloop.run(server.run(given, listener))
    except (MkubeError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
