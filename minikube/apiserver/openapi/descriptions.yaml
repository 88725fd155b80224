# What `kubectl explain` prints, by struct and field. "." is the struct itself; "any" is the fallback for every struct.
# Kubernetes' conformance tests look for the first words of apiVersion, metadata and creationTimestamp.
any:
  apiVersion: APIVersion defines which group and version the schema belongs to, such as v1 or apps/v1.
  kind: The type of the object, such as Pod.
  metadata: Standard object's metadata, such as its name and labels.
  spec: What you want.
  status: What the cluster last observed. Controllers write it.
  conditions: The latest observations, one of each type.
  observedGeneration: The metadata.generation that this describes.
  minReadySeconds: How long a new pod must stay ready before it counts as available. Default 0.
  revisionHistoryLimit: How many old revisions to keep for rolling back. Default 10.
  readyReplicas: How many of the pods are ready.
  availableReplicas: How many have been ready for minReadySeconds.
  updatedReplicas: How many run the latest template.
  immutable: Once true, the data can never change again.
  optional: Carry on if the object or the key is missing.

Quantity: {.: "An amount with an optional suffix: 250m is a quarter, 1k is 1000 and 1Ki is 1024."}
IntOrString: {.: "A number, or text such as a port's name or a percentage."}
Time: {.: "A time in RFC 3339, to the second."}
MicroTime: {.: "A time in RFC 3339, to the microsecond."}
RawExtension: {.: Any JSON object.}

ObjectMeta:
  .: What every stored object has.
  name: Unique among objects of this kind in the namespace. It cannot change.
  generateName: A prefix to which the server adds a random suffix, when there is no name.
  namespace: The namespace that holds the object. Empty for a cluster-wide kind.
  labels: Short pairs by which selectors find the object.
  annotations: Free-form pairs for tools and people. They cannot be selected on.
  uid: Set by the server. It tells this object from any other that has had the same name.
  resourceVersion: Changes with every write. Send it back to have an update refused if someone wrote meanwhile.
  generation: Rises whenever the spec changes.
  creationTimestamp: CreationTimestamp is a timestamp that the server sets when it creates the object.
  deletionTimestamp: Set once deletion has been asked for. The object goes when its finalizers have.
  finalizers: Clean-up that must be done first. Each controller removes its own entry.
  ownerReferences: The objects that this one belongs to. It is collected when they are all gone.
  managedFields: Which client set which field, for server-side apply.
LabelSelector:
  .: Matches the objects that meet all of its terms. An empty one matches everything.
  matchLabels: Labels that must be present with these values.
  matchExpressions: Tests of a label by In, NotIn, Exists or DoesNotExist.

Pod: {.: "Containers that run together on one node, and share an address and volumes."}
PodTemplateSpec: {.: The labels and spec of the pods to make.}
PodSpec:
  .: What a pod runs, and where and how.
  containers: The pod's programs. There must be at least one, and none can be added or removed later.
  initContainers: Run one at a time, each to success, before the containers. One with restartPolicy Always is a sidecar, which keeps running.
  ephemeralContainers: Containers added to a running pod by `kubectl debug`.
  volumes: Storage that the containers can mount.
  restartPolicy: When a container that ends is started again. Default Always.
  terminationGracePeriodSeconds: The time between SIGTERM and SIGKILL. Default 30.
  activeDeadlineSeconds: How long the pod may run before it is failed.
  nodeSelector: Labels that the node must have.
  nodeName: The node that runs the pod. The scheduler sets it; setting it yourself skips the scheduler.
  affinity: Rules and preferences about the node, and about the pods that are already there.
  tolerations: The taints that do not keep this pod off a node.
  topologySpreadConstraints: How evenly matching pods must be spread over nodes or zones.
  schedulingGates: The pod is not scheduled until all of these are removed.
  schedulerName: Which scheduler places the pod.
  priorityClassName: The PriorityClass that ranks the pod for scheduling and preemption.
  serviceAccountName: The identity with which the pod calls the API. Default "default".
  automountServiceAccountToken: Whether a token for the API is mounted. Default true.
  securityContext: Users, groups and other settings for all the containers.
  imagePullSecrets: Secrets that hold credentials for registries.
  hostNetwork: Use the node's network instead of an address of the pod's own.
  hostPID: See the node's processes.
  hostIPC: Share the node's IPC namespace.
  shareProcessNamespace: Let the containers see each other's processes.
  hostname: The pod's host name. Default its name.
  subdomain: The headless Service under which the pod gets a DNS name.
  hostAliases: Further lines for /etc/hosts.
  dnsPolicy: Where /etc/resolv.conf comes from. Default ClusterFirst.
  dnsConfig: Further name servers, search domains and options.
  enableServiceLinks: Whether the namespace's Services appear as environment variables. Default true.
  readinessGates: Further conditions that must be True for the pod to be ready.
PodStatus:
  phase: Where the pod is in its life.
  podIP: The pod's address.
  hostIP: Its node's address.
  containerStatuses: The state and restart count of each container.
  qosClass: Follows from the requests and limits, and decides which pods are evicted first.
Container:
  .: One program of a pod.
  name: Unique within the pod.
  image: The image to run, such as nginx:1.27. The image `host` is this machine's own programs.
  imagePullPolicy: When to ask the registry. Default Always for the tag latest, otherwise IfNotPresent.
  command: Replaces the image's entrypoint. No shell is involved; $(NAME) expands to a variable from env.
  args: Replaces the image's arguments.
  workingDir: The folder to start in.
  env: Environment variables.
  envFrom: ConfigMaps and Secrets whose every key becomes a variable.
  ports: Names for the ports that the program listens on. Unlisted ports can be reached too.
  resources: The CPU and memory to reserve, and the most that may be used.
  volumeMounts: Where the pod's volumes appear.
  livenessProbe: The container is restarted when this fails.
  readinessProbe: The pod gets no traffic from Services while this fails.
  startupProbe: The other probes wait until this has passed.
  lifecycle: Hooks that run after the start and before the stop.
  securityContext: The user, capabilities and other limits of this container.
  restartPolicy: Always makes an init container a sidecar.
  terminationMessagePath: A file whose content becomes the message in the container's final status.
  stdin: Keep standard input open, for attach.
  tty: Give the container a terminal.
ContainerPort:
  containerPort: The port's number in the pod.
  name: A name by which Services and probes can refer to it.
  hostPort: Also answer on this port of the node.
EnvVar:
  value: The value. $(NAME) expands to an earlier variable, and $$ is a dollar sign.
  valueFrom: Take the value from a ConfigMap, a Secret or a field of the pod.
ResourceRequirements:
  requests: What the scheduler sets aside on the node. Default the limits.
  limits: The most that may be used. CPU beyond it is throttled; memory beyond it kills the container.
Probe:
  .: A check that is repeated on a container.
  exec: Passes if the command exits with 0.
  httpGet: Passes on a status from 200 to 399.
  tcpSocket: Passes if the port accepts a connection.
  grpc: Passes if the gRPC health service says SERVING.
  initialDelaySeconds: The wait before the first check.
  periodSeconds: The time between checks. Default 10.
  timeoutSeconds: How long one check may take. Default 1.
  successThreshold: How many passes in a row make it healthy. Default 1.
  failureThreshold: How many failures in a row make it unhealthy. Default 3.
SecurityContext:
  runAsUser: The user id. Default the image's.
  runAsGroup: The group id.
  runAsNonRoot: Refuse to start as root.
  readOnlyRootFilesystem: Only volumes can be written to.
  allowPrivilegeEscalation: False stops setuid programs from gaining privileges.
  capabilities: Linux capabilities to add and to drop.
  privileged: Give every capability and device.
PodSecurityContext:
  runAsUser: The user id of every container that sets none.
  fsGroup: A group that the containers join and that owns the volumes.
Volume:
  .: A name, and one source of files.
  name: What volumeMounts call it.
  emptyDir: An empty folder that lasts as long as the pod.
  configMap: A file for each key of a ConfigMap, kept up to date.
  secret: A file for each key of a Secret, kept up to date.
  persistentVolumeClaim: Storage that outlives the pod.
  hostPath: A file or folder of the machine.
  projected: Several ConfigMaps, Secrets, fields and tokens in one folder.
  downwardAPI: The pod's own fields, as files.
  ephemeral: A claim that is made for this pod and deleted with it.
VolumeMount:
  name: One of the pod's volumes.
  mountPath: Where it appears in the container.
  subPath: Mount only this part of the volume. Such a mount does not follow updates.
  readOnly: Refuse writes.
Toleration:
  operator: Equal compares the value too; Exists only the key.
  effect: The effect to tolerate. Empty tolerates all.
  tolerationSeconds: How long the pod may stay once a NoExecute taint appears. Default for ever.
Affinity:
  nodeAffinity: Chooses nodes by their labels.
  podAffinity: Draws the pod towards other pods.
  podAntiAffinity: Keeps it away from other pods.

Deployment: {.: "Keeps some number of identical pods running, and replaces them gradually when their template changes."}
DeploymentSpec:
  replicas: How many pods to run. Default 1.
  selector: Finds its pods. It must match the template's labels, and cannot change.
  template: The pods to make. Changing it starts a rollout.
  strategy: How old pods give way to new ones.
  paused: Hold back rollouts.
  progressDeadlineSeconds: How long a rollout may stall before it is reported as failed. Default 600.
DeploymentStrategy:
  type: RollingUpdate, the default, replaces a few at a time. Recreate stops them all first.
RollingUpdateDeployment:
  maxSurge: How many pods there may be above replicas, as a number or a percentage. Default 25%.
  maxUnavailable: How many below replicas may be available. Default 25%.
ReplicaSet: {.: Keeps some number of identical pods running. Usually a Deployment makes it.}
ReplicationController: {.: The forerunner of ReplicaSet.}
StatefulSet: {.: "Runs pods that each keep a number, a DNS name and storage of their own."}
StatefulSetSpec:
  replicas: How many pods to run. Default 1.
  serviceName: The headless Service under which each pod gets a DNS name.
  volumeClaimTemplates: Claims that are made for each pod, and outlive it.
  podManagementPolicy: OrderedReady, the default, waits for each pod before the next. Parallel does not.
  updateStrategy: Whether pods are replaced from the highest number down, or only when deleted.
  persistentVolumeClaimRetentionPolicy: Whether the claims go when the set is deleted or scaled down.
DaemonSet: {.: Runs one pod on every node that suits it.}
Job: {.: Runs pods until enough of them have succeeded.}
JobSpec:
  template: The pods to make. Their restartPolicy must be Never or OnFailure.
  completions: How many pods must succeed.
  parallelism: How many may run at once. Default 1.
  completionMode: Indexed gives each pod a number, in JOB_COMPLETION_INDEX.
  backoffLimit: How many failures are retried. Default 6.
  activeDeadlineSeconds: How long the Job may run before it is failed.
  podFailurePolicy: Which failures to ignore, count or treat as final.
  ttlSecondsAfterFinished: Delete the Job this long after it ends.
  suspend: Stop its pods and start no more.
CronJob: {.: Makes Jobs on a schedule.}
CronJobSpec:
  schedule: Five cron fields, such as "*/5 * * * *", or a word such as @hourly.
  timeZone: The zone in which the schedule is read, such as Europe/Paris.
  concurrencyPolicy: What to do if the last Job still runs. Default Allow.
  startingDeadlineSeconds: How late a Job may still be started.
  jobTemplate: The Jobs to make.
  suspend: Start no more Jobs.
  successfulJobsHistoryLimit: How many finished Jobs to keep. Default 3.
  failedJobsHistoryLimit: How many failed Jobs to keep. Default 1.
HorizontalPodAutoscaler: {.: Sets a workload's replicas from what its pods use.}
HorizontalPodAutoscalerSpec:
  scaleTargetRef: The workload to scale.
  minReplicas: The fewest replicas. Default 1.
  maxReplicas: The most replicas.
  metrics: The targets. The one that needs the most replicas wins. Default 80% of the requested CPU.
  behavior: How fast to scale up and down.
PodDisruptionBudget: {.: Limits how many of some pods may be evicted at once.}
PodDisruptionBudgetSpec:
  minAvailable: How many must stay ready, as a number or a percentage.
  maxUnavailable: How many may be down. Give this or minAvailable.

Service: {.: One stable name and address for a changing set of pods.}
ServiceSpec:
  type: How far it can be reached. Default ClusterIP, which is within the cluster.
  selector: The labels of the pods that get the traffic. Without it, you keep the EndpointSlices yourself.
  ports: The ports that it offers.
  clusterIP: Its address, chosen for you unless given. None makes it headless, so that DNS gives the pods' addresses.
  externalName: The name for which an ExternalName Service is an alias.
  sessionAffinity: ClientIP keeps each client on one pod.
  externalTrafficPolicy: Local sends traffic from outside only to pods on the node where it arrived.
  internalTrafficPolicy: Local sends traffic from pods only to pods on the same node.
  publishNotReadyAddresses: Include pods that are not ready.
ServicePort:
  name: Needed when there are several ports.
  port: The port on the Service's address.
  targetPort: The pods' port, by number or name. Default the same as port.
  nodePort: The port on every node, for NodePort and LoadBalancer. Chosen for you unless given.
Endpoints: {.: The addresses behind a Service. EndpointSlice succeeds it.}
EndpointSlice: {.: "Some of the addresses behind a Service, and whether each is ready."}
Ingress: {.: "Routes HTTP from outside to Services, by host and path."}
IngressSpec:
  ingressClassName: Which controller serves it.
  rules: The hosts and paths, and the Service for each.
  tls: Secrets that hold the certificates for some hosts.
  defaultBackend: Where requests go that match no rule.
HTTPIngressPath:
  pathType: Exact matches the whole path. Prefix matches whole segments at its start.
IngressClass: {.: Names a controller that serves Ingresses.}
NetworkPolicy: {.: "Isolates some pods, so that only the traffic that some policy allows gets through."}
NetworkPolicySpec:
  podSelector: The pods to isolate. Empty is all in the namespace.
  policyTypes: The directions in which they are isolated.
  ingress: Who may connect to them, and on which ports.
  egress: What they may connect to. Remember DNS.

ConfigMap:
  .: Settings that pods read as files or environment variables.
  data: Text, by key.
  binaryData: Bytes in base64, by key.
Secret:
  .: Passwords, keys and tokens that pods read as files or environment variables.
  data: Values in base64, by key.
  stringData: Plain values, which the server moves into data.
  type: Says which keys to expect, such as kubernetes.io/tls. Default Opaque.
PersistentVolumeClaim: {.: A request for storage that outlives pods.}
PersistentVolumeClaimSpec:
  accessModes: ReadWriteOnce for one node, ReadWriteOncePod for one pod, ReadOnlyMany or ReadWriteMany.
  resources: The size, as requests.storage.
  storageClassName: The class that provides it. Unset is the default class, and "" is none.
  volumeName: The PersistentVolume to which it is bound.
PersistentVolume: {.: A piece of storage that a claim can be bound to.}
PersistentVolumeSpec:
  persistentVolumeReclaimPolicy: What becomes of the data when the claim is deleted.
  nodeAffinity: The nodes from which it can be reached.
StorageClass:
  .: A way of making volumes for claims.
  provisioner: Who makes the volumes.
  volumeBindingMode: WaitForFirstConsumer makes a volume only once a pod needs it.

Namespace: {.: "A scope for names, access and quotas. Deleting it deletes all that it holds."}
Node: {.: A machine that runs pods.}
NodeSpec:
  unschedulable: Take no new pods. `kubectl cordon` sets it.
  taints: These keep off the pods that do not tolerate them.
  podCIDR: The addresses of its pods.
Event: {.: A short-lived note of something that happened to an object.}
Lease: {.: "A claim that its holder must keep renewing: a node's heartbeat, or a leader's lock."}
LimitRange: {.: Defaults and bounds for the resources of each container in a namespace.}
ResourceQuota: {.: Caps what a namespace may use in all.}
PriorityClass: {.: A named priority. Pods of a higher one are scheduled first and may preempt others.}
ServiceAccount: {.: An identity with which pods call the API.}
Role: {.: Permissions within one namespace.}
ClusterRole:
  .: Permissions that can be granted across the cluster, or in any one namespace.
  aggregationRule: Fill the rules from the ClusterRoles that have these labels.
RoleBinding: {.: Grants a Role or a ClusterRole within one namespace.}
ClusterRoleBinding: {.: Grants a ClusterRole in every namespace.}
PolicyRule:
  verbs: Such as get, list, watch, create, update, patch and delete, or *.
  apiGroups: The resources' groups. "" is the core group.
  resources: Plural names, such as pods, or subresources, such as pods/log.
  resourceNames: Only the objects with these names.
  nonResourceURLs: Paths such as /metrics. They count only through a ClusterRoleBinding.
CustomResourceDefinition: {.: Adds a kind of your own to the API.}
CustomResourceDefinitionSpec:
  group: The API group. The definition must be named PLURAL.GROUP.
  scope: Namespaced or Cluster.
  versions: Each version and its schema. Exactly one is stored.
