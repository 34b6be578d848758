# The Java chart's values and those of `ui`, each set to something other than its default.
watchNamespaces: [a, b]
image: { repository: registry.example/flink-kubernetes-operator, tag: 1.15.0, pullPolicy: Always }
imagePullSecrets: [{ name: registry }]
replicas: 2
strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 1 } }
nameOverride: streams
fullnameOverride: streams-full
rbac:
  nodesRule: { create: true }
  operatorRole: { create: false, name: "platform:flink" }
  operatorRoleBinding: { name: "" }
  jobRole: { name: jobs }
  jobRoleBinding: { name: jobs-binding }
operatorServiceAccount: { name: operator, annotations: { role: a } }
jobServiceAccount: { name: jobs }
operatorPod:
  priorityClassName: high
  annotations: { team: "a: b" }
  labels: { team: a }
  env: [{ name: TZ, value: Europe/Berlin }, { name: SELF, value: $(POD_IP) }]
  envFrom: [{ configMapRef: { name: more } }]
  dnsPolicy: None
  dnsConfig: { nameservers: [192.0.2.1] }
  nodeSelector: { pool: system }
  affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: zone }] } }
  tolerations: [{ key: system, operator: Exists }]
  topologySpreadConstraints: [{ maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule }]
  resources: { limits: { memory: 32Mi } }
  webhook: { resources: { requests: { memory: 2G } }, container: { env: [{ name: A, value: b }] } }
  initContainers: [{ name: fetch, image: busybox }]
  sidecarContainers: [{ name: ship, image: busybox }]
operatorVolumes: { create: true, data: [{ name: jars, emptyDir: {} }] }
operatorVolumeMounts: { create: true, data: [{ name: jars, mountPath: /jars }] }
podSecurityContext: { fsGroup: 9999 }
operatorSecurityContext: { readOnlyRootFilesystem: false, runAsUser: 186 }
webhookSecurityContext: { runAsUser: 186 }
webhook:
  create: false
  validator: { create: true }
  serviceLabels: { team: a }
  keystore: { useDefaultPassword: false, passwordSecretRef: { name: store, key: password } }
defaultConfiguration:
  flink-conf.yaml: |
    parallelism.default: 3
    kubernetes.operator.leader-election.enabled: true
    kubernetes.operator.leader-election.lease-name: mine
  log4j-operator.properties: rootLogger.level = DEBUG
metrics: { port: 9999 }
jvmArgs: { operator: -Xmx1g -Dhttps.proxyHost=proxy.example -Dtoken=secret }
operatorHealth: { port: 8086 }
postStart: { exec: { command: [sh, -c, "true"] } }
tls: { create: true, secretName: stores }
ui:
  enabled: true
  publicUrl: https://tools.example/drey/
  flinkUrl: https://flink.example
  readOnly: false
  tokenHeader: X-Forwarded-Access-Token
  links: { Job logs: "https://logs.example/?q={namespace}/{name}&pod=$(all)" }
  resources: { limits: { memory: 256Mi } }
  nodeSelector: { pool: tools }
  affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: zone }] } }
  tolerations: [{ key: tools, operator: Exists }]
  extraContainers: [{ name: proxy, image: proxy }]
  extraVolumes: [{ name: proxy, secret: { secretName: proxy } }]
  proxyPort: 4180
