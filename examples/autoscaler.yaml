# The autoscaler sets each vertex's parallelism from its load, and the adaptive scheduler applies that in place.
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: sessions
spec:
  image: registry.example.com/sessions:1.0.0
  flinkVersion: v2_2
  serviceAccount: flink
  flinkConfiguration:
    execution.checkpointing.interval: 1 min
    execution.checkpointing.dir: s3://my-bucket/flink/sessions/checkpoints
    execution.checkpointing.savepoint-dir: s3://my-bucket/flink/sessions/savepoints
    high-availability.type: kubernetes
    high-availability.storageDir: s3://my-bucket/flink/sessions/ha
    jobmanager.scheduler: adaptive
    job.autoscaler.enabled: "true"
    job.autoscaler.utilization.target: "0.7"
    job.autoscaler.vertex.max-parallelism: "24"
    drey.autoscaler.policy: drey
    pipeline.max-parallelism: "120"
    taskmanager.numberOfTaskSlots: "2"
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
  job:
    jarURI: local:///opt/flink/usrlib/sessions.jar
    parallelism: 2
    upgradeMode: last-state
