"""Services and hostPorts, carried by the kernel."""
