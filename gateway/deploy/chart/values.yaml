# docs/kubernetes.md goes from an empty cluster to a first verdict.

# The image of gateway/deploy/Dockerfile. It is required.
image: ""
# Secrets in the release's namespace with which nodes pull it.
imagePullSecrets: []

# A Secret with the key ring as `keys`, and PostgreSQL's address as `database-url`.
secret: sentinelsandbox
# The address that senders and users know. With an ingress, it is the ingress's.
publicUrl: ""
# The addresses or ranges of the proxies in front of the gateways, such as the ingress controller's pods.
trustedProxies: []
# Any other settings, as the text of sentinelsandbox.toml. Put secret ones in `extraEnv`.
settings: ""

gateway:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {cpu: "2", memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  extraEnv: []

worker:
  # It is not used with autoscaling.
  replicas: 2
  # How many alerts each replays at once.
  replays: 4
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {cpu: "2", memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  extraEnv: []
  # ConfigMaps that become the data folder's `rules` and `trusted-keys`.
  rulesConfigMap: ""
  trustedKeysConfigMap: ""
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 8
    # As in a HorizontalPodAutoscaler. A worker's own processor time follows the alerts that it judges.
    metrics:
      - type: Resource
        resource:
          name: cpu
          target: {type: Utilization, averageUtilization: 70}

sandbox:
  # The image of `images build --full --archive`, best named by its digest. It is required.
  image: ""
  # Secrets in the sandboxes' namespace with which nodes pull it.
  imagePullSecrets: []
  # The chart makes this namespace. The default is the release's name and `-sandboxes`.
  namespace: ""
  # Such as gvisor or kata.
  runtimeClass: ""
  # The labels of the nodes for sandboxes, each as key=value. Equal taints are tolerated.
  nodes: []
  memoryMb: 512
  # How many pods each worker starts ahead of need.
  warm: 3
  # The quota of the namespace. Beyond it, alerts wait.
  mostPods: 100

service:
  type: ClusterIP
  port: 8080

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}
