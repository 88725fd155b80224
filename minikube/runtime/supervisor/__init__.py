"""One small process a node: PID 1 of its PID namespace, and the parent of every pause and container on it.

It owns their stdio, logs and exit codes, and outlives the daemon. It forks all day, so it stays light: only the
standard library, no threads, not even asyncio. If it dies the kernel kills the whole node, so no container is
ever left without a parent; its successor finds their records and reports them as lost.
"""
