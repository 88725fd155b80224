# Four pods that want node-1, and differ in what they put up with. Try each effect:
#   kubectl taint node node-1 repair=disk:NoSchedule    before applying: `intolerant` stays Pending
#   kubectl taint node node-1 repair=disk:NoExecute     afterwards: `intolerant` goes at once, `brief` after 3 s
#   kubectl taint node node-1 repair-                   removes both
apiVersion: v1
kind: Pod
metadata:
  name: intolerant
  labels: {app: intolerant}
spec:
  nodeSelector: {kubernetes.io/hostname: node-1}
  containers:
    - name: idle
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: brief
  labels: {app: brief}
spec:
  nodeSelector: {kubernetes.io/hostname: node-1}
  tolerations:
    - {key: repair, operator: Equal, value: disk, effect: NoSchedule}
    - {key: repair, operator: Exists, effect: NoExecute, tolerationSeconds: 3}
  containers:
    - name: idle
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: any-repair
  labels: {app: any-repair}
spec:
  nodeSelector: {kubernetes.io/hostname: node-1}
  tolerations:
    - {key: repair, operator: Exists}
  containers:
    - name: idle
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: anything
  labels: {app: anything}
spec:
  nodeSelector: {kubernetes.io/hostname: node-1}
  tolerations:
    - {operator: Exists}
  containers:
    - name: idle
      image: registry.k8s.io/pause:3.10
