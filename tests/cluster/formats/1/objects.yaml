# What the samples beside this file hold. Never change a sample: a new format gets a folder of its own.
apiVersion: v1
kind: ConfigMap
metadata: {name: greeting, labels: {kept: since-format-1}}
data: {text: "grüß dich"}
binaryData: {bytes: AAEC/w==}
---
apiVersion: v1
kind: Service
metadata: {name: fixed}
spec:
  type: NodePort
  clusterIP: 10.96.7.7
  selector: {app: fixed}
  ports: [{port: 80, nodePort: 30077}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fixed}
spec:
  replicas: 2
  selector: {matchLabels: {app: fixed}}
  template:
    metadata: {labels: {app: fixed}}
    spec: {containers: [{name: main, image: host}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: notes, kind: Note}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {text: {type: string}}}}
---
apiVersion: example.com/v1
kind: Note
metadata: {name: first}
text: remember this
