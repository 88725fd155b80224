# One pod with most of what a pod can have: an init container, three probes, resources and variables.
apiVersion: v1
kind: Pod
metadata:
  name: greeter
spec:
  terminationGracePeriodSeconds: 1
  initContainers:
    - name: write-page
      image: busybox
      imagePullPolicy: IfNotPresent
      command: [sh, -c]
      args: ["echo $(GREETING) from $(POD_NAME) at $(POD_IP) > /site/index.html"]
      env:
        - {name: GREETING, value: hello}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
      volumeMounts:
        - {name: site, mountPath: /site}
  containers:
    - name: nginx
      image: nginx
      imagePullPolicy: IfNotPresent
      resources:
        requests: {cpu: 50m, memory: 32Mi}
        limits: {cpu: "1", memory: 128Mi}
      startupProbe:
        exec: {command: [test, -e, /usr/share/nginx/html/index.html]}
        periodSeconds: 1
      readinessProbe:
        tcpSocket: {port: 80}
        periodSeconds: 1
      livenessProbe: # Remove the page, and the container is restarted.
        httpGet: {path: /index.html, port: 80}
        periodSeconds: 1
        failureThreshold: 2
      volumeMounts:
        - {name: site, mountPath: /usr/share/nginx/html}
  volumes:
    - {name: site, emptyDir: {}}
