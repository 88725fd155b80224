apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: {tier: back}
  annotations:
    short: note
    long: "two\nlines"
data:
  colour: "red & <blue>\nand \e[1mgrün"
binaryData:
  blob: AAEC
---
apiVersion: v1
kind: Secret
metadata: {name: key}
stringData: {password: hunter2}
---
apiVersion: v1
kind: Pod
metadata:
  name: full
  labels: {app: full, tier: back}
spec:
  terminationGracePeriodSeconds: 1
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: gpu, value: big, effect: NoSchedule}
  topologySpreadConstraints:
    - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: full}}}
  initContainers:
    - {name: first, image: busybox, imagePullPolicy: IfNotPresent, command: [echo, prepared]}
  containers:
    - name: main
      image: busybox
      imagePullPolicy: IfNotPresent
      command: [sh, -c]
      args: ["seq 20\nhead -c 1000000 /dev/zero > /tmp/big\nhttpd -f -p 8080 -h /tmp"]
      ports:
        - {name: http, containerPort: 8080}
        - {containerPort: 53, protocol: UDP}
      resources:
        requests: {cpu: 10m, memory: 16Mi}
        limits: {memory: 64Mi}
      startupProbe: {exec: {command: ["true"]}, periodSeconds: 1}
      livenessProbe: {httpGet: {port: http, path: /big}, initialDelaySeconds: 600}
      envFrom:
        - {secretRef: {name: key}, prefix: KEY_}
      env:
        - {name: PLAIN, value: "a\nb"}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
        - {name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: key, key: password, optional: true}}}
      volumeMounts:
        - {name: settings, mountPath: /colour, subPath: colour, readOnly: true}
        - {name: scratch, mountPath: /scratch}
    - {name: side, image: busybox, imagePullPolicy: IfNotPresent, command: [sh, -c, "echo aside; sleep 3600"]}
  volumes:
    - {name: settings, configMap: {name: settings}}
    - {name: key, secret: {secretName: key}}
    - {name: scratch, emptyDir: {sizeLimit: 1Mi}}
    - {name: about, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: pending}
spec:
  nodeSelector: {planet: mars}
  readinessGates: [{conditionType: example.com/warm}]
  containers:
    - {name: main, image: busybox, readinessProbe: {tcpSocket: {port: 80}}}
  volumes:
    - {name: nothing, hostPath: {path: /nonexistent}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {note: here}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "echo needle in $HOSTNAME; sleep 3600"]
          ports: [{containerPort: 8080}]
      volumes:
        - {name: scratch, emptyDir: {}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - {name: main, image: busybox, imagePullPolicy: IfNotPresent, command: [sleep, "3600"]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {planet: mars}
      containers: [{name: main, image: busybox}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  activeDeadlineSeconds: 600
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, imagePullPolicy: IfNotPresent, command: [echo, done]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: yearly}
spec:
  schedule: "@yearly"
  suspend: true
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: busybox}]
---
apiVersion: v1
kind: Service
metadata: {name: full}
spec:
  type: NodePort
  selector: {app: full}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: dns, port: 53, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata: {name: elsewhere}
spec: {type: ExternalName, externalName: example.test}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec:
  tls: [{hosts: [zoo.test], secretName: key}]
  rules:
    - host: zoo.test
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: full, port: {name: http}}}}
          - {path: /lost, pathType: Exact, backend: {service: {name: lost, port: {number: 80}}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: few}
spec: {hard: {secrets: "5", configmaps: "5"}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: small}
spec:
  limits: [{type: PersistentVolumeClaim, max: {storage: 1Gi}}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: generic
spec: {holderIdentity: me, leaseDurationSeconds: 15}
