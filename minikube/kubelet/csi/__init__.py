"""The node's side of the Container Storage Interface. Only `on_demand` is imported until a plug-in appears."""
