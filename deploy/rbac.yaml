# What the operator uses, for all namespaces. The Java operator's role includes all of it but `pods/log`.
apiVersion: v1
kind: ServiceAccount
metadata: { name: flink-operator, namespace: default }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: flink-operator }
rules:
  - apiGroups: [flink.apache.org]
    resources: [flinksessionjobs, flinkbluegreendeployments]
    verbs: [get, list, watch, patch]
  - apiGroups: [flink.apache.org]
    resources: [flinkdeployments, flinkstatesnapshots]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [flink.apache.org]
    resources: [flinkdeployments/status, flinksessionjobs/status, flinkstatesnapshots/status, flinkbluegreendeployments/status]
    verbs: [patch]
  # For owner references that block their owner's deletion.
  - apiGroups: [flink.apache.org, apps]
    resources: [flinkdeployments/finalizers, flinkbluegreendeployments/finalizers, deployments/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  # Pods are created as dry runs, to pull an image or boot ahead of an upgrade, and to search a job's storage.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, patch, delete]
  # After a warm upgrade, a ReplicaSet adopts the pods that were booted ahead.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [create]
  # Optional. A JobManager that fails to restore exits at once, and then only its log has the cause.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, update, patch, delete]
  # Changing an object's owner takes `delete` where `OwnerReferencesPermissionEnforcement` is on.
  - apiGroups: [""]
    resources: [services, secrets]
    verbs: [get, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, create, patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, create, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: flink-operator-role-binding }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flink-operator }
subjects:
  - { kind: ServiceAccount, name: flink-operator, namespace: default }
