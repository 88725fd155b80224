"""PersistentVolumes and their claims: binding, provisioning, reclaiming and protection."""
