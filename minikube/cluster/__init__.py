"""Wiring: state folder, certificates, nodes, the daemon, snapshots."""
