"""Stand-ins for the `etcd` and `kube-apiserver` that controller-runtime's envtest starts."""
