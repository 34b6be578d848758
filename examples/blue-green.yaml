# Each edit starts a second job from a savepoint, and stops the first once the second works.
# Both write output meanwhile, so the sinks have to tolerate duplicates.
apiVersion: flink.apache.org/v1beta1
kind: FlinkBlueGreenDeployment
metadata:
  name: prices
spec:
  configuration:
    kubernetes.operator.bluegreen.abort.grace-period: 10 min
  template:
    spec:
      image: registry.example.com/prices:1.0.0
      flinkVersion: v2_2
      serviceAccount: flink
      flinkConfiguration:
        execution.checkpointing.interval: 1 min
        execution.checkpointing.dir: s3://my-bucket/flink/prices/checkpoints
        execution.checkpointing.savepoint-dir: s3://my-bucket/flink/prices/savepoints
        high-availability.type: kubernetes
        high-availability.storageDir: s3://my-bucket/flink/prices/ha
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
        jarURI: local:///opt/flink/usrlib/prices.jar
        parallelism: 2
        upgradeMode: savepoint
