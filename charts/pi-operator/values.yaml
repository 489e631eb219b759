# No image is published yet. Build them, push them to a registry of yours, and set
# image.repository, bridge.image.repository and session.pi.image.

# The manager's image.
image:
  repository: localhost/pi-operator/manager
  # Empty means the chart's appVersion.
  tag: ""
  # A sha256 digest, which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# For the manager's pods. Sessions take theirs from session.pod.imagePullSecrets.
imagePullSecrets: []

# One replica leads, and the others stand by. Attached daemons and running turns need none.
replicas: 2

# The namespaces whose PiSessions the manager serves. Empty means all, through a ClusterRole. With a list,
# the manager gets a Role in each, and nothing outside them but its Lease and the right to read nodes and
# cluster-wide network policies. The namespaces must exist.
watchNamespaces: []

# debug, info or error.
logLevel: info
# json or text.
logFormat: json

# How many objects of each kind the manager reconciles at once in one namespace. It takes four times as many in all.
workers: 8
# How many writes a second the manager makes for one namespace. A turn takes up to ten, and a new session twenty.
writeRate: 50

# How long the annotation pi-operator.dev/wake-at keeps a pod.
wakeWindow: 2m

# The sidecar of each session. A session gets a change when it is next idle.
bridge:
  image:
    repository: localhost/pi-operator/bridge
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
  # The request covers a flood of frames. The limit leaves room for a very long conversation and the largest command.
  resources:
    requests:
      cpu: 10m
      memory: 24Mi
    limits:
      memory: 512Mi

# The sidecar that holds a session's keys. It runs the bridge's image. A resource that is not named here is as for the bridge.
keys:
  resources:
    requests:
      cpu: 5m
      memory: 16Mi
    limits:
      memory: 128Mi

# Defaults for the PiSession fields of the same names. A session gets a change when it is next idle.
session:
  pi:
    # Any image with pi on its PATH.
    image: localhost/pi-operator/pi:0.1.0
    imagePullPolicy: IfNotPresent
    # Pi shares these with the tools that it runs.
    resources:
      requests:
        cpu: 50m
        memory: 256Mi
        # For /tmp and the logs. It also holds for a session whose own resources don't name it.
        ephemeral-storage: 4Gi
      limits:
        memory: 2Gi
    # Variables for every Pi, such as a proxy's.
    env: []
  # These apply to new volumes. Also: storageClassName, accessMode.
  storage:
    size: 10Gi
  # Any of spec.pod, such as nodeSelector, tolerations, runtimeClassName or imagePullSecrets.
  pod: {}
  access:
    # false saves a Service for each session, and applies at once. Daemons then need the gateway.
    service: true

# The NetworkPolicy of each session. It admits the manager and the namespace's pods, but no other session, and
# closes private and link-local addresses to the session.
networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach every bridge, beside those in a session's spec.access.from.
  from: []
  # NetworkPolicy peers that may scrape every bridge's metrics: your Prometheus.
  metricsFrom: []
  # The default of spec.network.egress: Internet, Listed or Unmanaged. Set Unmanaged where policies that the manager
  # can't see limit egress, since it would add to them. It sees NetworkPolicies, and Cilium's, Calico's and baseline ones.
  egress: Internet
  # Destinations that every session may reach, written as in spec.network.to.
  to: []
  # Public ranges that your own network uses, and that are to be closed as the private ones are.
  privateRanges: []

# One address for all sessions, where Kubernetes tokens and RBAC take the place of the sessions' Secrets. Its pods
# have the manager's image, security contexts and placement.
gateway:
  # Its public name, such as pi.example.com. Setting it turns the gateway on.
  host: ""
  # Turns it on with no public name, for clients inside the cluster.
  enabled: false
  # What brings the host's traffic to it: Ingress, HTTPRoute, or None if you see to that.
  route: Ingress
  ingress:
    className: ""
    annotations: {}
    # The Secret with the host's certificate. Empty means the controller's default.
    tlsSecretName: ""
  httpRoute:
    # The listeners to attach to, which must be HTTPS ones.
    parentRefs: []
  # The PEM that clients verify the gateway with, if their systems do not trust it.
  ca: ""
  # A TLS Secret for the gateway's own pods. With it the route speaks HTTPS to them, and otherwise HTTP.
  tlsSecretName: ""
  # Where an authenticating proxy passes the token of the console's user, if not in Authorization.
  tokenHeader: X-Forwarded-Access-Token
  service:
    type: ClusterIP
    annotations: {}
  replicas: 2
  # The limit suits the most connections that a replica takes.
  resources:
    requests:
      cpu: 20m
      memory: 48Mi
    limits:
      memory: 512Mi
  podAnnotations: {}

crds:
  # Turn this off in every release but one, or where the CRDs are installed apart.
  install: true
  # Keeps the CRDs at `helm uninstall`. Without them Kubernetes deletes every object of their kinds.
  keep: true

rbac:
  # Creates the manager's roles and bindings.
  create: true
  # Lets whoever has the built-in view role read PiSessions, but not PiTurns, which hold prompts and replies.
  # For those it creates the ClusterRole RELEASE-turn-reader, for you to bind.
  aggregateToView: true
  # Lets whoever has the built-in edit or admin role read, create and change sessions, turns and templates.
  # Those roles can already create pods and read the tokens.
  aggregateToEdit: true

# An admission policy under which whoever may not create pods in a namespace can create sessions there only from its
# PiTemplates. It needs Kubernetes 1.30. It comes with the ClusterRole RELEASE-template-user, for you to bind.
templatePolicy:
  enabled: false
  # The namespaces in which it holds. Empty means all.
  namespaceSelector: {}

serviceAccount:
  create: true
  # Empty means the release's full name.
  name: ""
  annotations: {}

# podMonitor and prometheusRule need the Prometheus Operator's CRDs.
metrics:
  podMonitor:
    # Scrapes the manager and every bridge. Set networkPolicy.metricsFrom too.
    enabled: false
    interval: 30s
    # Labels by which your Prometheus selects PodMonitors.
    labels: {}
  prometheusRule:
    # Alerts on what the PodMonitors collect.
    enabled: false
    labels: {}
    # PiWriterFallingBehind fires above this many unacknowledged bytes.
    unacknowledgedBytes: 268435456
    # PiSpendHigh fires when a namespace has spent more in the last hour.
    dollarsPerHour: 100
  dashboard:
    # A ConfigMap with a Grafana dashboard.
    enabled: false
    # Labels by which Grafana's sidecar finds it.
    labels:
      grafana_dashboard: "1"

# Keeps a manager running through a drain. On a cluster of one node it blocks the drain.
podDisruptionBudget:
  enabled: false

# The rest describes the manager's pods.

# The request suits a thousand sessions, and the limit 10,000 of which a tenth run. Each thousand takes 40Mi.
resources:
  requests:
    cpu: 30m
    memory: 96Mi
  limits:
    memory: 512Mi
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Empty means that the replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
extraArgs: []
extraEnv: []

# Takes the place of the release's name in the names of objects.
fullnameOverride: ""
