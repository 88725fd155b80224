# Valid objects that set as many fields as they can, for the comparison and the tests to spoil one at a time.
apiVersion: v1
kind: Pod
metadata:
  name: containers
  labels: {app: web}
  annotations: {controller.kubernetes.io/pod-deletion-cost: "5"}
  finalizers: [example.com/hold]
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: abc, controller: true}]
spec:
  restartPolicy: OnFailure
  terminationGracePeriodSeconds: 20
  activeDeadlineSeconds: 60
  initContainers:
    - {name: setup, image: busybox, resources: {limits: {cpu: 500m}}}
    - {name: sidecar, image: "busybox:1", restartPolicy: Always, startupProbe: {grpc: {port: 9000}}}
  containers:
    - name: web
      image: example.com:5000/web:latest
      imagePullPolicy: Never
      terminationMessagePolicy: File
      ports: [{name: http, containerPort: 80, hostPort: 8080, protocol: TCP}]
      env:
        - {name: PLAIN, value: text}
        - {name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
        - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: a}}}
      envFrom: [{prefix: C_, configMapRef: {name: settings}}]
      resources:
        requests: {cpu: 100m, memory: 64Mi, example.com/gpu: 1}
        limits: {cpu: 1, memory: 128Mi, example.com/gpu: 1, hugepages-2Mi: 4Mi}
      resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
      livenessProbe:
        httpGet: {path: /, port: http, scheme: HTTP, httpHeaders: [{name: Accept, value: text}]}
        successThreshold: 1
        terminationGracePeriodSeconds: 5
      readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 2}
      lifecycle: {postStart: {exec: {command: ["true"]}}, preStop: {sleep: {seconds: 5}}}
      securityContext:
        runAsUser: 1000
        privileged: false
        allowPrivilegeEscalation: false
        procMount: Default
        capabilities: {drop: [ALL]}
        seccompProfile: {type: Localhost, localhostProfile: web.json}
        appArmorProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Pod
metadata: {generateName: volumes-}
spec:
  automountServiceAccountToken: false
  containers:
    - name: web
      image: busybox
      volumeMounts:
        - {name: scratch, mountPath: /a, subPath: one, mountPropagation: None, readOnly: true, recursiveReadOnly: Enabled}
        - {name: host, mountPath: /b, subPathExpr: $(NAME)}
      volumeDevices: [{name: claim, devicePath: /dev/disk}]
  volumes:
    - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
    - {name: host, hostPath: {path: /tmp, type: Directory}}
    - {name: claim, persistentVolumeClaim: {claimName: data}}
    - {name: keys, secret: {secretName: keys, defaultMode: 256, items: [{key: a, path: a, mode: 256}]}}
    - {name: settings, configMap: {name: settings}}
    - name: facts
      downwardAPI:
        items:
          - {path: labels, fieldRef: {fieldPath: metadata.labels}}
          - {path: memory, resourceFieldRef: {containerName: web, resource: limits.memory}}
    - name: both
      projected:
        sources:
          - serviceAccountToken: {path: token, expirationSeconds: 600}
          - configMap: {name: settings, items: [{key: a, path: x}]}
          - secret: {name: keys, items: [{key: a, path: b}]}
    - name: own
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {app: web}}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    - {name: nfs, nfs: {server: files, path: /export}}
    - {name: csi, csi: {driver: example.com}}
---
apiVersion: v1
kind: Pod
metadata: {name: placement, labels: {app: web}}
spec:
  containers: [{name: web, image: busybox, resources: {requests: {cpu: 100m}}}]
  resources: {limits: {cpu: 1, memory: 1Gi}}
  hostname: web
  subdomain: site
  hostNetwork: false
  hostPID: false
  hostUsers: true
  shareProcessNamespace: true
  os: {name: linux}
  dnsPolicy: None
  dnsConfig: {nameservers: [10.0.0.1], searches: [example.com], options: [{name: ndots, value: "2"}]}
  hostAliases: [{ip: 10.0.0.2, hostnames: [db]}]
  imagePullSecrets: [{name: registry}]
  readinessGates: [{conditionType: example.com/ready}]
  schedulingGates: [{name: example.com/wait}]
  securityContext:
    fsGroup: 1000
    fsGroupChangePolicy: Always
    supplementalGroups: [5]
    sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
  nodeSelector: {disk: ssd}
  tolerations:
    - {key: slow, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 5}
  topologySpreadConstraints:
    - maxSkew: 1
      minDomains: 2
      topologyKey: zone
      whenUnsatisfiable: DoNotSchedule
      nodeTaintsPolicy: Honor
      labelSelector: {matchLabels: {tier: front}}
      matchLabelKeys: [app]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: cores, operator: Gt, values: ["2"]}]
            matchFields: [{key: metadata.name, operator: In, values: [node-1]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: zone, operator: In, values: [a]}]}}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: zone
          namespaces: [other]
          labelSelector: {matchExpressions: [{key: tier, operator: Exists}]}
          mismatchLabelKeys: [app]
