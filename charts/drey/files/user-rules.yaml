# Kubernetes adds `view` to `edit`, and `edit` to `admin`.
view:
  - apiGroups: [flink.apache.org]
    resources: [flinkdeployments, flinksessionjobs, flinkstatesnapshots, flinkbluegreendeployments]
    verbs: [get, list, watch]
edit:
  - apiGroups: [flink.apache.org]
    resources: [flinkdeployments, flinkdeployments/scale, flinksessionjobs, flinkstatesnapshots, flinkbluegreendeployments]
    verbs: [get, create, update, patch, delete, deletecollection]
# What `drey plan` reads. It can change nothing.
ci:
  - apiGroups: [flink.apache.org]
    resources: [flinkdeployments, flinksessionjobs, flinkstatesnapshots, flinkbluegreendeployments]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods, configmaps, events, nodes]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [services/proxy]
    verbs: [get]
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
