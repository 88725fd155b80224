"""Pod networks made by CNI plug-ins, by version 1.1.0 of the specification. Imported only if a cluster has any."""
