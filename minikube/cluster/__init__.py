"""Assembling a cluster from the components: the state folder, certificates, nodes, the daemon and snapshots."""
