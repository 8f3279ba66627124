image:
  # The images are REGISTRY/parley-manager:TAG and REGISTRY/parley-runner:TAG.
  registry: localhost
  tag: dev
  # These two are for the manager, the trigger program and the gateway. A session's pod takes its Agent's pod.imagePullSecrets.
  pullPolicy: ""
  # For example, [{name: registry-login}]
  pullSecrets: []

# The only namespaces to serve, which must exist. The manager's rights end with them. Empty is all.
namespaces: []

# Lets the manager create pods under the constraints nonroot-v2, and lets sessions reach OpenShift's DNS.
openShift: false

liveAPI:
  # Without it sessions still run, but nothing streams, and no log, transcript or file can be read.
  enabled: true

# Bounds the ledger of each namespace. The records of the last 33 days are always kept, because budgets need them.
usage:
  days: 400
  records: 10000

# The bucket in which sleeping sessions hibernate.
snapshots:
  # s3://BUCKET?region=REGION, gs://BUCKET or azblob://CONTAINER?storage_account=ACCOUNT. Empty leaves each session its volume.
  url: ""
  # A Secret of the release's namespace. For S3 and Azure its keys are environment variables, and for Google it has key.json.
  # Empty uses the platform's identity: see manager.serviceAccountAnnotations.
  secretName: ""
  # How long a deleted session's snapshot is kept, from 1s to 87600h.
  grace: 168h

manager:
  replicas: 2
  # For example, {eks.amazonaws.com/role-arn: ARN}. Azure also needs podLabels: {azure.workload.identity/use: "true"}.
  serviceAccountAnnotations: {}
  # For a cluster whose API server cannot reach pods. Each replica then takes these ports on a node of its own.
  hostNetwork: false
  ports: {live: 8443, knock: 7444, metrics: 8080, probes: 8081}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty spreads the replicas over nodes, where that is possible.
  topologySpreadConstraints: []
  priorityClassName: ""
  # For example, [-workers=64]
  extraArgs: []
  extraEnv: []

# The program that serves AgentTriggers. It needs the live API, and is left out without it.
triggers:
  enabled: true
  # The address at which senders reach its Service, such as https://hooks.example.com. A trigger's status.url begins with it.
  externalURL: ""
  service:
    type: ClusterIP
    annotations: {}
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 1Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  extraArgs: []
  # For example, HTTPS_PROXY and NO_PROXY, to reach a forge through a proxy. NO_PROXY must have the API server's IP address.
  extraEnv: []

# REST, the OpenAI-compatible routes and the console. It acts with each caller's bearer token.
gateway:
  enabled: false
  # The namespace of a request that has no Parley-Namespace header.
  namespace: default
  # Names that callers reach it by, beside localhost and those of its Service.
  hosts: []
  # Origins of other sites whose pages may call it, such as https://chat.example.com
  origins: []
  # New sessions belong to their namespace, and are not private to their caller.
  shared: false
  # A Secret of type kubernetes.io/tls. With it the Service's port is 443, and without it 80.
  tlsSecretName: ""
  service:
    type: ClusterIP
    annotations: {}
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  extraArgs: []
  extraEnv: []

metrics:
  # The manager serves /metrics on manager.ports.metrics, over TLS, to callers with the role parley-metrics-reader.
  enabled: true
  # These two take the Prometheus Operator's CRDs, and the labels by which your Prometheus selects.
  podMonitor:
    enabled: false
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap, for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

tracing:
  # An OTLP receiver's URL. Empty sends no spans. Other OTEL_* variables go in manager.extraEnv.
  endpoint: ""
  protocol: http/protobuf
  # Puts prompts, answers and tool calls' text in the spans.
  content: false
