apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-prepare
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: prepare
          image: {{ .Values.image }}
          imagePullPolicy: IfNotPresent
          command: [echo, "preparing revision {{ .Release.Revision }}"]
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  containers:
    - name: fetch
      image: {{ .Values.image }}
      imagePullPolicy: IfNotPresent
      command: [wget, -q, -O-, "http://{{ .Release.Name }}"]
