"""Turning a pod's volumes into folders, and keeping their contents current."""
