# A class of your own, under whatever name your manifests expect. This one binds at once and keeps the data.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: keep
provisioner: mkube.io/local-path
reclaimPolicy: Retain
volumeBindingMode: Immediate
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: archive
spec:
  storageClassName: keep
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
