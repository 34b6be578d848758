apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flinkdeployments.flink.apache.org
spec:
  group: flink.apache.org
  names:
    kind: FlinkDeployment
    plural: flinkdeployments
    shortNames:
    - flinkdep
    singular: flinkdeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.jobStatus.state
      name: Job Status
      type: string
    - jsonPath: .status.lifecycleState
      name: Lifecycle State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: "A Flink cluster: an application with its job, or a session cluster."
        properties:
          spec:
            description: What should run.
            properties:
              flinkConfiguration:
                description: Flink's options, and this resource's `kubernetes.operator.*` and `drey.*` options.
                x-kubernetes-preserve-unknown-fields: true
              flinkVersion:
                description: The Flink release in the image, such as `v1_20`. Required; `v1_15` is the oldest that runs.
                enum:
                - v1_13
                - v1_14
                - v1_15
                - v1_16
                - v1_17
                - v1_18
                - v1_19
                - v1_20
                - v2_0
                - v2_1
                - v2_2
                - v2_3
                - v2_4
                type: string
              image:
                description: The image of the JobManager and the TaskManagers.
                type: string
              imagePullPolicy:
                description: "`Always`, `IfNotPresent` (the default) or `Never`."
                type: string
              ingress:
                description: An Ingress for Flink's web interface and REST API.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations of the Ingress.
                    type: object
                  className:
                    description: The Ingress class.
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels of the Ingress.
                    type: object
                  template:
                    description: Host and path, in which `{{name}}` and `{{namespace}}` stand for the resource's. Required.
                    type: string
                  tls:
                    description: TLS entries of the Ingress, copied as they are.
                    items:
                      properties:
                        hosts:
                          description: The hosts that the certificate covers.
                          items:
                            type: string
                          type: array
                        secretName:
                          description: The Secret that holds the certificate.
                          type: string
                      type: object
                    type: array
                type: object
              job:
                description: The job of an application cluster. Without it, this is a session cluster.
                properties:
                  allowNonRestoredState:
                    description: Start even if the restored state has parts that no operator of the job claims.
                    type: boolean
                  args:
                    description: The arguments of `main`.
                    items:
                      type: string
                    type: array
                  autoscalerResetNonce:
                    description: Change this number to drop the autoscaler's overrides and history.
                    type: integer
                  checkpointTriggerNonce:
                    description: Change this number to take a checkpoint.
                    type: integer
                  entryClass:
                    description: The class whose `main` submits the job. Defaults to the one in the jar's manifest.
                    type: string
                  initialSavepointPath:
                    description: The savepoint or checkpoint that the first deployment restores, and that a change of `savepointRedeployNonce` restores. It is not read otherwise.
                    type: string
                  jarURI:
                    description: Where the job's jar is, such as `local:///opt/flink/usrlib/job.jar` for one in the image.
                    type: string
                  parallelism:
                    description: The job's parallelism. `taskManager.replicas` takes precedence when it is set.
                    type: integer
                  savepointRedeployNonce:
                    description: Change this number to drop the job's current state and restart from `initialSavepointPath`.
                    type: integer
                  savepointTriggerNonce:
                    description: Change this number to take a savepoint.
                    type: integer
                  state:
                    description: "`running` (the default), or `suspended` to stop the job as `upgradeMode` says."
                    enum:
                    - running
                    - suspended
                    type: string
                  upgradeMode:
                    description: "How state crosses an upgrade or a suspension: `stateless` (the default) drops it, `savepoint` stops the job with a savepoint, and `last-state` uses its newest checkpoint."
                    enum:
                    - last-state
                    - savepoint
                    - stateless
                    type: string
                type: object
              jobManager:
                description: The JobManager's size and pods.
                properties:
                  podTemplate:
                    description: Merged over `spec.podTemplate`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  replicas:
                    description: The number of JobManagers, 1 by default. More are standbys, and need high availability.
                    type: integer
                  resource:
                    description: CPU and memory in the older form. Ignored if `resources` has a request or a limit.
                    properties:
                      cpu:
                        description: CPU cores.
                        type: number
                      ephemeralStorage:
                        description: Local disk, as a quantity such as `10Gi`.
                        type: string
                      memory:
                        description: The process's whole memory, as a Flink size (`2048m` is 2048 MiB) or a quantity (`2Gi`).
                        type: string
                    type: object
                  resources:
                    description: Requests and limits of Flink's container.
                    properties:
                      claims:
                        description: The pod's resource claims that the container uses.
                        items:
                          properties:
                            name:
                              description: The name of an entry in the pod's `resourceClaims`.
                              type: string
                            request:
                              description: One request of that claim. Defaults to all of them.
                              type: string
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        description: The most that the container may use.
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        description: What the container is sure to get. Flink sizes its memory from this.
                        type: object
                    type: object
                type: object
              logConfiguration:
                additionalProperties:
                  type: string
                description: Log settings by file name, `log4j-console.properties` or `logback-console.xml`. They replace the operator's defaults.
                type: object
              mode:
                description: "`native` (the default): Flink makes its own TaskManager pods. `standalone`: the operator does."
                enum:
                - native
                - standalone
                type: string
              podTemplate:
                description: A pod template for both roles. Flink's container is named `flink-main-container`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restartNonce:
                description: Change this number to restart with no other edit. State is kept as `job.upgradeMode` says.
                type: integer
              serviceAccount:
                description: The service account of the cluster's pods. Required.
                type: string
              taskManager:
                description: The TaskManagers' size and pods.
                properties:
                  podTemplate:
                    description: Merged over `spec.podTemplate`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  replicas:
                    description: The number of TaskManagers. When set, the parallelism is this times the slots of each.
                    type: integer
                  resource:
                    description: CPU and memory in the older form. Ignored if `resources` has a request or a limit.
                    properties:
                      cpu:
                        description: CPU cores.
                        type: number
                      ephemeralStorage:
                        description: Local disk, as a quantity such as `10Gi`.
                        type: string
                      memory:
                        description: The process's whole memory, as a Flink size (`2048m` is 2048 MiB) or a quantity (`2Gi`).
                        type: string
                    type: object
                  resources:
                    description: Requests and limits of Flink's container.
                    properties:
                      claims:
                        description: The pod's resource claims that the container uses.
                        items:
                          properties:
                            name:
                              description: The name of an entry in the pod's `resourceClaims`.
                              type: string
                            request:
                              description: One request of that claim. Defaults to all of them.
                              type: string
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        description: The most that the container may use.
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        description: What the container is sure to get. Flink sizes its memory from this.
                        type: object
                    type: object
                type: object
            type: object
          status:
            description: What the operator has done and seen.
            properties:
              clusterInfo:
                additionalProperties:
                  type: string
                description: Flink's version, the cluster's total CPU and memory, and the size of the job's state.
                type: object
              conditions:
                description: "`Running`, and `Ready`, `Reconciling` and `Stalled` as kstatus reads them."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause in a sentence, with what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition describes.
                      type: integer
                    reason:
                      description: The cause in one word.
                      type: string
                    status:
                      description: "`True` or `False`."
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  type: object
                type: array
              error:
                description: What is wrong now, as JSON with a `message`. Absent when nothing is.
                type: string
              jobManagerDeploymentStatus:
                description: The state of the JobManager's Deployment. Absent until the first one is made.
                enum:
                - READY
                - DEPLOYED_NOT_READY
                - DEPLOYING
                - MISSING
                - ERROR
                type: string
              jobStatus:
                description: The Flink job, as last observed.
                properties:
                  checkpointInfo:
                    description: Checkpoints that are tracked here and not as FlinkStateSnapshots.
                    properties:
                      formatType:
                        description: The format that it asked for.
                        enum:
                        - FULL
                        - INCREMENTAL
                        - UNKNOWN
                        type: string
                      lastCheckpoint:
                        description: The newest checkpoint that the operator asked for.
                        properties:
                          formatType:
                            description: Its format.
                            enum:
                            - FULL
                            - INCREMENTAL
                            - UNKNOWN
                            type: string
                          location:
                            description: Where a savepoint is.
                            type: string
                          timeStamp:
                            description: When it was triggered, in milliseconds since the epoch.
                            type: integer
                          triggerNonce:
                            description: The nonce that asked for it.
                            type: integer
                          triggerType:
                            description: What caused it.
                            enum:
                            - MANUAL
                            - PERIODIC
                            - UPGRADE
                            - UNKNOWN
                            type: string
                        type: object
                      lastPeriodicCheckpointTimestamp:
                        description: When the last periodic checkpoint was triggered, in milliseconds since the epoch.
                        type: integer
                      triggerId:
                        description: Flink's id of the request under way.
                        type: string
                      triggerTimestamp:
                        description: When it was made, in milliseconds since the epoch.
                        type: integer
                      triggerType:
                        description: What caused it.
                        enum:
                        - MANUAL
                        - PERIODIC
                        - UPGRADE
                        - UNKNOWN
                        type: string
                    type: object
                  jobId:
                    description: The job's id in Flink. It is stored before the job is submitted.
                    type: string
                  jobName:
                    description: The job's name in Flink.
                    type: string
                  savepointInfo:
                    description: Savepoints that are tracked here and not as FlinkStateSnapshots.
                    properties:
                      formatType:
                        description: The format that it asked for.
                        enum:
                        - CANONICAL
                        - NATIVE
                        - UNKNOWN
                        type: string
                      lastPeriodicSavepointTimestamp:
                        description: When the last periodic savepoint was triggered, in milliseconds since the epoch.
                        type: integer
                      lastSavepoint:
                        description: The newest savepoint.
                        properties:
                          formatType:
                            description: Its format.
                            enum:
                            - CANONICAL
                            - NATIVE
                            - UNKNOWN
                            type: string
                          location:
                            description: Where a savepoint is.
                            type: string
                          timeStamp:
                            description: When it was triggered, in milliseconds since the epoch.
                            type: integer
                          triggerNonce:
                            description: The nonce that asked for it.
                            type: integer
                          triggerType:
                            description: What caused it.
                            enum:
                            - MANUAL
                            - PERIODIC
                            - UPGRADE
                            - UNKNOWN
                            type: string
                        type: object
                      savepointHistory:
                        description: Savepoints, oldest first.
                        items:
                          properties:
                            formatType:
                              description: Its format.
                              enum:
                              - CANONICAL
                              - NATIVE
                              - UNKNOWN
                              type: string
                            location:
                              description: Where a savepoint is.
                              type: string
                            timeStamp:
                              description: When it was triggered, in milliseconds since the epoch.
                              type: integer
                            triggerNonce:
                              description: The nonce that asked for it.
                              type: integer
                            triggerType:
                              description: What caused it.
                              enum:
                              - MANUAL
                              - PERIODIC
                              - UPGRADE
                              - UNKNOWN
                              type: string
                          type: object
                        type: array
                      triggerId:
                        description: Flink's id of the request under way.
                        type: string
                      triggerTimestamp:
                        description: When it was made, in milliseconds since the epoch.
                        type: integer
                      triggerType:
                        description: What caused it.
                        enum:
                        - MANUAL
                        - PERIODIC
                        - UPGRADE
                        - UNKNOWN
                        type: string
                    type: object
                  startTime:
                    description: When Flink started the job, in milliseconds since the epoch.
                    type: string
                  state:
                    description: Flink's state of the job, or `RECONCILING` while it is unknown.
                    enum:
                    - INITIALIZING
                    - CREATED
                    - RUNNING
                    - FAILING
                    - FAILED
                    - CANCELLING
                    - CANCELED
                    - FINISHED
                    - RESTARTING
                    - SUSPENDED
                    - RECONCILING
                    type: string
                  updateTime:
                    description: When `state` was last seen to change, in milliseconds since the epoch.
                    type: string
                  upgradeSavepointPath:
                    description: Where a stopped job's state is, or what a running job was restored from.
                    type: string
                type: object
              lifecycleState:
                description: The resource's state in one word.
                enum:
                - CREATED
                - SUSPENDED
                - UPGRADING
                - DEPLOYED
                - STABLE
                - ROLLING_BACK
                - ROLLED_BACK
                - FAILED
                - DELETING
                - DELETED
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              reconciliationStatus:
                description: The operator's record of what it has deployed. Do not edit it.
                properties:
                  lastReconciledSpec:
                    description: The spec that was last acted on, as JSON.
                    type: string
                  lastStableSpec:
                    description: The newest spec that was seen to work, as JSON. A rollback returns to it.
                    type: string
                  reconciliationTimestamp:
                    description: When the record last changed, in milliseconds since the epoch.
                    type: integer
                  state:
                    description: Whether the recorded spec is deployed, on its way, or rolled back.
                    enum:
                    - DEPLOYED
                    - ROLLED_BACK
                    - ROLLING_BACK
                    - UPGRADING
                    type: string
                type: object
              taskManager:
                description: The TaskManagers that the job needs, for the scale subresource.
                properties:
                  labelSelector:
                    description: Selects the TaskManager pods.
                    type: string
                  replicas:
                    description: How many the job needs.
                    type: integer
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.taskManager.labelSelector
        specReplicasPath: .spec.taskManager.replicas
        statusReplicasPath: .status.taskManager.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flinksessionjobs.flink.apache.org
spec:
  group: flink.apache.org
  names:
    kind: FlinkSessionJob
    plural: flinksessionjobs
    shortNames:
    - sessionjob
    singular: flinksessionjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.jobStatus.state
      name: Job Status
      type: string
    - jsonPath: .status.lifecycleState
      name: Lifecycle State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A job on a Flink session cluster.
        properties:
          spec:
            description: What should run.
            properties:
              deploymentName:
                description: The FlinkDeployment, in this namespace, of the session cluster that runs the job. Required.
                type: string
              flinkConfiguration:
                description: Flink's options, and this resource's `kubernetes.operator.*` and `drey.*` options. They are laid over the session cluster's.
                x-kubernetes-preserve-unknown-fields: true
              job:
                description: The job. Required.
                properties:
                  allowNonRestoredState:
                    description: Start even if the restored state has parts that no operator of the job claims.
                    type: boolean
                  args:
                    description: The arguments of `main`.
                    items:
                      type: string
                    type: array
                  autoscalerResetNonce:
                    description: Change this number to drop the autoscaler's overrides and history.
                    type: integer
                  checkpointTriggerNonce:
                    description: Change this number to take a checkpoint.
                    type: integer
                  entryClass:
                    description: The class whose `main` submits the job. Defaults to the one in the jar's manifest.
                    type: string
                  initialSavepointPath:
                    description: The savepoint or checkpoint that the first deployment restores, and that a change of `savepointRedeployNonce` restores. It is not read otherwise.
                    type: string
                  jarURI:
                    description: Where the job's jar is, such as `local:///opt/flink/usrlib/job.jar` for one in the image.
                    type: string
                  parallelism:
                    description: The job's parallelism. `taskManager.replicas` takes precedence when it is set.
                    type: integer
                  savepointRedeployNonce:
                    description: Change this number to drop the job's current state and restart from `initialSavepointPath`.
                    type: integer
                  savepointTriggerNonce:
                    description: Change this number to take a savepoint.
                    type: integer
                  state:
                    description: "`running` (the default), or `suspended` to stop the job as `upgradeMode` says."
                    enum:
                    - running
                    - suspended
                    type: string
                  upgradeMode:
                    description: "How state crosses an upgrade or a suspension: `stateless` (the default) drops it, `savepoint` stops the job with a savepoint, and `last-state` uses its newest checkpoint."
                    enum:
                    - last-state
                    - savepoint
                    - stateless
                    type: string
                type: object
              restartNonce:
                description: Change this number to restart with no other edit. State is kept as `job.upgradeMode` says.
                type: integer
            type: object
          status:
            description: What the operator has done and seen.
            properties:
              error:
                description: What is wrong now, as JSON with a `message`. Absent when nothing is.
                type: string
              jobStatus:
                description: The Flink job, as last observed.
                properties:
                  checkpointInfo:
                    description: Checkpoints that are tracked here and not as FlinkStateSnapshots.
                    properties:
                      formatType:
                        description: The format that it asked for.
                        enum:
                        - FULL
                        - INCREMENTAL
                        - UNKNOWN
                        type: string
                      lastCheckpoint:
                        description: The newest checkpoint that the operator asked for.
                        properties:
                          formatType:
                            description: Its format.
                            enum:
                            - FULL
                            - INCREMENTAL
                            - UNKNOWN
                            type: string
                          location:
                            description: Where a savepoint is.
                            type: string
                          timeStamp:
                            description: When it was triggered, in milliseconds since the epoch.
                            type: integer
                          triggerNonce:
                            description: The nonce that asked for it.
                            type: integer
                          triggerType:
                            description: What caused it.
                            enum:
                            - MANUAL
                            - PERIODIC
                            - UPGRADE
                            - UNKNOWN
                            type: string
                        type: object
                      lastPeriodicCheckpointTimestamp:
                        description: When the last periodic checkpoint was triggered, in milliseconds since the epoch.
                        type: integer
                      triggerId:
                        description: Flink's id of the request under way.
                        type: string
                      triggerTimestamp:
                        description: When it was made, in milliseconds since the epoch.
                        type: integer
                      triggerType:
                        description: What caused it.
                        enum:
                        - MANUAL
                        - PERIODIC
                        - UPGRADE
                        - UNKNOWN
                        type: string
                    type: object
                  jobId:
                    description: The job's id in Flink. It is stored before the job is submitted.
                    type: string
                  jobName:
                    description: The job's name in Flink.
                    type: string
                  savepointInfo:
                    description: Savepoints that are tracked here and not as FlinkStateSnapshots.
                    properties:
                      formatType:
                        description: The format that it asked for.
                        enum:
                        - CANONICAL
                        - NATIVE
                        - UNKNOWN
                        type: string
                      lastPeriodicSavepointTimestamp:
                        description: When the last periodic savepoint was triggered, in milliseconds since the epoch.
                        type: integer
                      lastSavepoint:
                        description: The newest savepoint.
                        properties:
                          formatType:
                            description: Its format.
                            enum:
                            - CANONICAL
                            - NATIVE
                            - UNKNOWN
                            type: string
                          location:
                            description: Where a savepoint is.
                            type: string
                          timeStamp:
                            description: When it was triggered, in milliseconds since the epoch.
                            type: integer
                          triggerNonce:
                            description: The nonce that asked for it.
                            type: integer
                          triggerType:
                            description: What caused it.
                            enum:
                            - MANUAL
                            - PERIODIC
                            - UPGRADE
                            - UNKNOWN
                            type: string
                        type: object
                      savepointHistory:
                        description: Savepoints, oldest first.
                        items:
                          properties:
                            formatType:
                              description: Its format.
                              enum:
                              - CANONICAL
                              - NATIVE
                              - UNKNOWN
                              type: string
                            location:
                              description: Where a savepoint is.
                              type: string
                            timeStamp:
                              description: When it was triggered, in milliseconds since the epoch.
                              type: integer
                            triggerNonce:
                              description: The nonce that asked for it.
                              type: integer
                            triggerType:
                              description: What caused it.
                              enum:
                              - MANUAL
                              - PERIODIC
                              - UPGRADE
                              - UNKNOWN
                              type: string
                          type: object
                        type: array
                      triggerId:
                        description: Flink's id of the request under way.
                        type: string
                      triggerTimestamp:
                        description: When it was made, in milliseconds since the epoch.
                        type: integer
                      triggerType:
                        description: What caused it.
                        enum:
                        - MANUAL
                        - PERIODIC
                        - UPGRADE
                        - UNKNOWN
                        type: string
                    type: object
                  startTime:
                    description: When Flink started the job, in milliseconds since the epoch.
                    type: string
                  state:
                    description: Flink's state of the job, or `RECONCILING` while it is unknown.
                    enum:
                    - INITIALIZING
                    - CREATED
                    - RUNNING
                    - FAILING
                    - FAILED
                    - CANCELLING
                    - CANCELED
                    - FINISHED
                    - RESTARTING
                    - SUSPENDED
                    - RECONCILING
                    type: string
                  updateTime:
                    description: When `state` was last seen to change, in milliseconds since the epoch.
                    type: string
                  upgradeSavepointPath:
                    description: Where a stopped job's state is, or what a running job was restored from.
                    type: string
                type: object
              lifecycleState:
                description: The resource's state in one word.
                enum:
                - CREATED
                - SUSPENDED
                - UPGRADING
                - DEPLOYED
                - STABLE
                - ROLLING_BACK
                - ROLLED_BACK
                - FAILED
                - DELETING
                - DELETED
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              reconciliationStatus:
                description: The operator's record of what it has deployed. Do not edit it.
                properties:
                  lastReconciledSpec:
                    description: The spec that was last acted on, as JSON.
                    type: string
                  lastStableSpec:
                    description: The newest spec that was seen to work, as JSON. A rollback returns to it.
                    type: string
                  reconciliationTimestamp:
                    description: When the record last changed, in milliseconds since the epoch.
                    type: integer
                  state:
                    description: Whether the recorded spec is deployed, on its way, or rolled back.
                    enum:
                    - DEPLOYED
                    - ROLLED_BACK
                    - ROLLING_BACK
                    - UPGRADING
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flinkstatesnapshots.flink.apache.org
spec:
  group: flink.apache.org
  names:
    kind: FlinkStateSnapshot
    plural: flinkstatesnapshots
    shortNames:
    - flinksnp
    singular: flinkstatesnapshot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.path
      name: Path
      type: string
    - jsonPath: .status.resultTimestamp
      name: Result Timestamp
      type: string
    - jsonPath: .status.state
      name: Snapshot State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A savepoint or checkpoint of a Flink job.
        properties:
          spec:
            description: What should run.
            properties:
              backoffLimit:
                description: How many failures are retried. The default, -1, means all of them.
                type: integer
              checkpoint:
                description: Take a full checkpoint. Set either this, to `{}`, or `savepoint`.
                type: object
              jobReference:
                description: The job to take a snapshot of. Required, unless `savepoint.alreadyExists` is true.
                properties:
                  kind:
                    description: The kind of the job's resource.
                    enum:
                    - FlinkDeployment
                    - FlinkSessionJob
                    type: string
                  name:
                    description: Its name, in the snapshot's namespace.
                    type: string
                type: object
              savepoint:
                description: Take a savepoint. Set either this or `checkpoint`.
                properties:
                  alreadyExists:
                    description: Record the savepoint at `path`, and take none.
                    type: boolean
                  disposeOnDelete:
                    description: Erase the savepoint's files when this resource is deleted. True by default.
                    type: boolean
                  formatType:
                    description: "`CANONICAL` (the default) works with every state backend. `NATIVE` is faster."
                    enum:
                    - CANONICAL
                    - NATIVE
                    - UNKNOWN
                    type: string
                  path:
                    description: The directory to write into, by default the job's savepoint directory. With `alreadyExists`, the savepoint itself.
                    type: string
                type: object
            type: object
          status:
            description: What the operator has done and seen.
            properties:
              error:
                description: Why the latest attempt failed, or what the snapshot waits for.
                type: string
              failures:
                description: How many attempts have failed.
                type: integer
              path:
                description: Where the completed snapshot is.
                type: string
              resultTimestamp:
                description: When the latest attempt ended.
                type: string
              state:
                description: How far the snapshot has come. `COMPLETED`, `FAILED` and `ABANDONED` are final.
                enum:
                - TRIGGER_PENDING
                - IN_PROGRESS
                - COMPLETED
                - FAILED
                - ABANDONED
                type: string
              triggerId:
                description: Flink's id of the latest attempt.
                type: string
              triggerTimestamp:
                description: When the latest attempt began.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flinkbluegreendeployments.flink.apache.org
spec:
  group: flink.apache.org
  names:
    kind: FlinkBlueGreenDeployment
    plural: flinkbluegreendeployments
    shortNames:
    - flinkbgdep
    singular: flinkbluegreendeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.jobStatus.state
      name: Job Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Flink application that is upgraded by starting a second one beside it.
        properties:
          spec:
            description: What should run.
            properties:
              configuration:
                additionalProperties:
                  type: string
                description: The `kubernetes.operator.bluegreen.*` options.
                type: object
              ingress:
                description: An Ingress that follows the serving side.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations of the Ingress.
                    type: object
                  className:
                    description: The Ingress class.
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels of the Ingress.
                    type: object
                  template:
                    description: Host and path, in which `{{name}}` and `{{namespace}}` stand for the resource's. Required.
                    type: string
                  tls:
                    description: TLS entries of the Ingress, copied as they are.
                    items:
                      properties:
                        hosts:
                          description: The hosts that the certificate covers.
                          items:
                            type: string
                          type: array
                        secretName:
                          description: The Secret that holds the certificate.
                          type: string
                      type: object
                    type: array
                type: object
              template:
                description: The FlinkDeployment that each side is made from.
                properties:
                  metadata:
                    description: Metadata of each side.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: The spec of each side. It must have a `job`.
                    properties:
                      flinkConfiguration:
                        description: Flink's options, and this resource's `kubernetes.operator.*` and `drey.*` options.
                        x-kubernetes-preserve-unknown-fields: true
                      flinkVersion:
                        description: The Flink release in the image, such as `v1_20`. Required; `v1_15` is the oldest that runs.
                        enum:
                        - v1_13
                        - v1_14
                        - v1_15
                        - v1_16
                        - v1_17
                        - v1_18
                        - v1_19
                        - v1_20
                        - v2_0
                        - v2_1
                        - v2_2
                        - v2_3
                        - v2_4
                        type: string
                      image:
                        description: The image of the JobManager and the TaskManagers.
                        type: string
                      imagePullPolicy:
                        description: "`Always`, `IfNotPresent` (the default) or `Never`."
                        type: string
                      ingress:
                        description: An Ingress for Flink's web interface and REST API.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations of the Ingress.
                            type: object
                          className:
                            description: The Ingress class.
                            type: string
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels of the Ingress.
                            type: object
                          template:
                            description: Host and path, in which `{{name}}` and `{{namespace}}` stand for the resource's. Required.
                            type: string
                          tls:
                            description: TLS entries of the Ingress, copied as they are.
                            items:
                              properties:
                                hosts:
                                  description: The hosts that the certificate covers.
                                  items:
                                    type: string
                                  type: array
                                secretName:
                                  description: The Secret that holds the certificate.
                                  type: string
                              type: object
                            type: array
                        type: object
                      job:
                        description: The job of an application cluster. Without it, this is a session cluster.
                        properties:
                          allowNonRestoredState:
                            description: Start even if the restored state has parts that no operator of the job claims.
                            type: boolean
                          args:
                            description: The arguments of `main`.
                            items:
                              type: string
                            type: array
                          autoscalerResetNonce:
                            description: Change this number to drop the autoscaler's overrides and history.
                            type: integer
                          checkpointTriggerNonce:
                            description: Change this number to take a checkpoint.
                            type: integer
                          entryClass:
                            description: The class whose `main` submits the job. Defaults to the one in the jar's manifest.
                            type: string
                          initialSavepointPath:
                            description: The savepoint or checkpoint that the first deployment restores, and that a change of `savepointRedeployNonce` restores. It is not read otherwise.
                            type: string
                          jarURI:
                            description: Where the job's jar is, such as `local:///opt/flink/usrlib/job.jar` for one in the image.
                            type: string
                          parallelism:
                            description: The job's parallelism. `taskManager.replicas` takes precedence when it is set.
                            type: integer
                          savepointRedeployNonce:
                            description: Change this number to drop the job's current state and restart from `initialSavepointPath`.
                            type: integer
                          savepointTriggerNonce:
                            description: Change this number to take a savepoint.
                            type: integer
                          state:
                            description: "`running` (the default), or `suspended` to stop the job as `upgradeMode` says."
                            enum:
                            - running
                            - suspended
                            type: string
                          upgradeMode:
                            description: "How state crosses an upgrade or a suspension: `stateless` (the default) drops it, `savepoint` stops the job with a savepoint, and `last-state` uses its newest checkpoint."
                            enum:
                            - last-state
                            - savepoint
                            - stateless
                            type: string
                        type: object
                      jobManager:
                        description: The JobManager's size and pods.
                        properties:
                          podTemplate:
                            description: Merged over `spec.podTemplate`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          replicas:
                            description: The number of JobManagers, 1 by default. More are standbys, and need high availability.
                            type: integer
                          resource:
                            description: CPU and memory in the older form. Ignored if `resources` has a request or a limit.
                            properties:
                              cpu:
                                description: CPU cores.
                                type: number
                              ephemeralStorage:
                                description: Local disk, as a quantity such as `10Gi`.
                                type: string
                              memory:
                                description: The process's whole memory, as a Flink size (`2048m` is 2048 MiB) or a quantity (`2Gi`).
                                type: string
                            type: object
                          resources:
                            description: Requests and limits of Flink's container.
                            properties:
                              claims:
                                description: The pod's resource claims that the container uses.
                                items:
                                  properties:
                                    name:
                                      description: The name of an entry in the pod's `resourceClaims`.
                                      type: string
                                    request:
                                      description: One request of that claim. Defaults to all of them.
                                      type: string
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                description: The most that the container may use.
                                type: object
                              requests:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                description: What the container is sure to get. Flink sizes its memory from this.
                                type: object
                            type: object
                        type: object
                      logConfiguration:
                        additionalProperties:
                          type: string
                        description: Log settings by file name, `log4j-console.properties` or `logback-console.xml`. They replace the operator's defaults.
                        type: object
                      mode:
                        description: "`native` (the default): Flink makes its own TaskManager pods. `standalone`: the operator does."
                        enum:
                        - native
                        - standalone
                        type: string
                      podTemplate:
                        description: A pod template for both roles. Flink's container is named `flink-main-container`.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      restartNonce:
                        description: Change this number to restart with no other edit. State is kept as `job.upgradeMode` says.
                        type: integer
                      serviceAccount:
                        description: The service account of the cluster's pods. Required.
                        type: string
                      taskManager:
                        description: The TaskManagers' size and pods.
                        properties:
                          podTemplate:
                            description: Merged over `spec.podTemplate`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          replicas:
                            description: The number of TaskManagers. When set, the parallelism is this times the slots of each.
                            type: integer
                          resource:
                            description: CPU and memory in the older form. Ignored if `resources` has a request or a limit.
                            properties:
                              cpu:
                                description: CPU cores.
                                type: number
                              ephemeralStorage:
                                description: Local disk, as a quantity such as `10Gi`.
                                type: string
                              memory:
                                description: The process's whole memory, as a Flink size (`2048m` is 2048 MiB) or a quantity (`2Gi`).
                                type: string
                            type: object
                          resources:
                            description: Requests and limits of Flink's container.
                            properties:
                              claims:
                                description: The pod's resource claims that the container uses.
                                items:
                                  properties:
                                    name:
                                      description: The name of an entry in the pod's `resourceClaims`.
                                      type: string
                                    request:
                                      description: One request of that claim. Defaults to all of them.
                                      type: string
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                description: The most that the container may use.
                                type: object
                              requests:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                description: What the container is sure to get. Flink sizes its memory from this.
                                type: object
                            type: object
                        type: object
                    type: object
                type: object
            type: object
          status:
            description: What the operator has done and seen.
            properties:
              abortTimestamp:
                description: When the transition under way is given up.
                type: string
              blueGreenState:
                description: Which side serves, or which step of a transition is under way.
                enum:
                - INITIALIZING_BLUE
                - ACTIVE_BLUE
                - ACTIVE_GREEN
                - SAVEPOINTING_BLUE
                - SAVEPOINTING_GREEN
                - TRANSITIONING_TO_BLUE
                - TRANSITIONING_TO_GREEN
                type: string
              deploymentReadyTimestamp:
                description: When the incoming side was first seen ready.
                type: string
              error:
                description: What is wrong now.
                type: string
              jobStatus:
                description: The state of the serving job.
                properties:
                  checkpointInfo:
                    description: Checkpoints that are tracked here and not as FlinkStateSnapshots.
                    properties:
                      formatType:
                        description: The format that it asked for.
                        enum:
                        - FULL
                        - INCREMENTAL
                        - UNKNOWN
                        type: string
                      lastCheckpoint:
                        description: The newest checkpoint that the operator asked for.
                        properties:
                          formatType:
                            description: Its format.
                            enum:
                            - FULL
                            - INCREMENTAL
                            - UNKNOWN
                            type: string
                          location:
                            description: Where a savepoint is.
                            type: string
                          timeStamp:
                            description: When it was triggered, in milliseconds since the epoch.
                            type: integer
                          triggerNonce:
                            description: The nonce that asked for it.
                            type: integer
                          triggerType:
                            description: What caused it.
                            enum:
                            - MANUAL
                            - PERIODIC
                            - UPGRADE
                            - UNKNOWN
                            type: string
                        type: object
                      lastPeriodicCheckpointTimestamp:
                        description: When the last periodic checkpoint was triggered, in milliseconds since the epoch.
                        type: integer
                      triggerId:
                        description: Flink's id of the request under way.
                        type: string
                      triggerTimestamp:
                        description: When it was made, in milliseconds since the epoch.
                        type: integer
                      triggerType:
                        description: What caused it.
                        enum:
                        - MANUAL
                        - PERIODIC
                        - UPGRADE
                        - UNKNOWN
                        type: string
                    type: object
                  jobId:
                    description: The job's id in Flink. It is stored before the job is submitted.
                    type: string
                  jobName:
                    description: The job's name in Flink.
                    type: string
                  savepointInfo:
                    description: Savepoints that are tracked here and not as FlinkStateSnapshots.
                    properties:
                      formatType:
                        description: The format that it asked for.
                        enum:
                        - CANONICAL
                        - NATIVE
                        - UNKNOWN
                        type: string
                      lastPeriodicSavepointTimestamp:
                        description: When the last periodic savepoint was triggered, in milliseconds since the epoch.
                        type: integer
                      lastSavepoint:
                        description: The newest savepoint.
                        properties:
                          formatType:
                            description: Its format.
                            enum:
                            - CANONICAL
                            - NATIVE
                            - UNKNOWN
                            type: string
                          location:
                            description: Where a savepoint is.
                            type: string
                          timeStamp:
                            description: When it was triggered, in milliseconds since the epoch.
                            type: integer
                          triggerNonce:
                            description: The nonce that asked for it.
                            type: integer
                          triggerType:
                            description: What caused it.
                            enum:
                            - MANUAL
                            - PERIODIC
                            - UPGRADE
                            - UNKNOWN
                            type: string
                        type: object
                      savepointHistory:
                        description: Savepoints, oldest first.
                        items:
                          properties:
                            formatType:
                              description: Its format.
                              enum:
                              - CANONICAL
                              - NATIVE
                              - UNKNOWN
                              type: string
                            location:
                              description: Where a savepoint is.
                              type: string
                            timeStamp:
                              description: When it was triggered, in milliseconds since the epoch.
                              type: integer
                            triggerNonce:
                              description: The nonce that asked for it.
                              type: integer
                            triggerType:
                              description: What caused it.
                              enum:
                              - MANUAL
                              - PERIODIC
                              - UPGRADE
                              - UNKNOWN
                              type: string
                          type: object
                        type: array
                      triggerId:
                        description: Flink's id of the request under way.
                        type: string
                      triggerTimestamp:
                        description: When it was made, in milliseconds since the epoch.
                        type: integer
                      triggerType:
                        description: What caused it.
                        enum:
                        - MANUAL
                        - PERIODIC
                        - UPGRADE
                        - UNKNOWN
                        type: string
                    type: object
                  startTime:
                    description: When Flink started the job, in milliseconds since the epoch.
                    type: string
                  state:
                    description: Flink's state of the job, or `RECONCILING` while it is unknown.
                    enum:
                    - INITIALIZING
                    - CREATED
                    - RUNNING
                    - FAILING
                    - FAILED
                    - CANCELLING
                    - CANCELED
                    - FINISHED
                    - RESTARTING
                    - SUSPENDED
                    - RECONCILING
                    type: string
                  updateTime:
                    description: When `state` was last seen to change, in milliseconds since the epoch.
                    type: string
                  upgradeSavepointPath:
                    description: Where a stopped job's state is, or what a running job was restored from.
                    type: string
                type: object
              lastReconciledSpec:
                description: The spec that was last acted on, as JSON.
                type: string
              lastReconciledTimestamp:
                description: When the status was last written.
                type: string
              savepointTriggerId:
                description: Flink's id of the hand-over savepoint's request.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
