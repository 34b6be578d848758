# One cluster for two jobs. The operator fetches each jar, and submits it.
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: shared
spec:
  image: flink:2.2.0
  flinkVersion: v2_2
  serviceAccount: flink
  flinkConfiguration:
    execution.checkpointing.interval: 1 min
    execution.checkpointing.dir: s3://my-bucket/flink/shared/checkpoints
    execution.checkpointing.savepoint-dir: s3://my-bucket/flink/shared/savepoints
    high-availability.type: kubernetes
    high-availability.storageDir: s3://my-bucket/flink/shared/ha
    taskmanager.numberOfTaskSlots: "4"
  podTemplate:
    spec:
      containers:
        - name: flink-main-container
          env:
            - {name: ENABLE_BUILT_IN_PLUGINS, value: flink-s3-fs-presto-2.2.0.jar}
  jobManager:
    resource: {cpu: 1, memory: 2048m}
  taskManager:
    resource: {cpu: 2, memory: 4096m}
---
apiVersion: flink.apache.org/v1beta1
kind: FlinkSessionJob
metadata:
  name: clicks
spec:
  deploymentName: shared
  job:
    jarURI: https://repo.example.com/clicks-1.0.0.jar
    parallelism: 2
    upgradeMode: savepoint
---
apiVersion: flink.apache.org/v1beta1
kind: FlinkSessionJob
metadata:
  name: payments
spec:
  deploymentName: shared
  job:
    jarURI: https://repo.example.com/payments-1.0.0.jar
    parallelism: 2
    upgradeMode: savepoint
