# Must be on Linux and outside test and dev; would like an SSD.
#   kubectl label node node-1 env=test disktype=ssd
#   kubectl label node node-3 disktype=ssd
apiVersion: v1
kind: Pod
metadata:
  name: choosy
  labels: {app: choosy}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:  # One term is enough, but all of its expressions must hold.
          - matchExpressions:
              - {key: beta.kubernetes.io/os, operator: In, values: [linux]}
              - {key: env, operator: NotIn, values: [test, dev]}
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference:
            matchExpressions:
              - {key: disktype, operator: In, values: [ssd]}
  containers:
    - name: idle
      image: registry.k8s.io/pause:3.10
