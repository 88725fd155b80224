"""Static pods: those that a node runs from the files in its manifests folder."""
