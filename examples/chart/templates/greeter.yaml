apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  index.html: {{ .Values.greeting | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
      annotations:
        # A new greeting makes new pods, so that `--wait` waits for it to be served.
        checksum/greeting: {{ .Values.greeting | sha256sum | quote }}
    spec:
      containers:
        - name: server
          image: {{ .Values.image }}
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /site & wait"]
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
          volumeMounts:
            - {name: site, mountPath: /site}
      volumes:
        - name: site
          configMap:
            name: {{ .Release.Name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - {port: 80, targetPort: 8080}
