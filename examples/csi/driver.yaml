apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: folders.example.com}
spec:
  attachRequired: false
  fsGroupPolicy: File
  volumeLifecycleModes: [Persistent, Ephemeral]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: folders-driver}
spec:
  selector:
    matchLabels: {app: folders-driver}
  template:
    metadata:
      labels: {app: folders-driver}
    spec:
      containers:
        - name: driver
          image: host
          command: [python3, -u, /app/driver.py]
          env:
            - {name: DRIVER_NAME, value: folders.example.com}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: app, mountPath: /app}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
      volumes:
        - name: app
          configMap: {name: folders-driver}
        - name: kubelet
          hostPath: {path: /var/lib/kubelet, type: Directory}
