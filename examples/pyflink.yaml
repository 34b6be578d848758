# A PyFlink job. The image is Flink's, with Python, the package apache-flink of the same release, and your program.
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: scoring
spec:
  image: registry.example.com/scoring:1.0.0
  flinkVersion: v2_2
  serviceAccount: flink
  flinkConfiguration:
    execution.checkpointing.interval: 1 min
    execution.checkpointing.dir: s3://my-bucket/flink/scoring/checkpoints
    execution.checkpointing.savepoint-dir: s3://my-bucket/flink/scoring/savepoints
    high-availability.type: kubernetes
    high-availability.storageDir: s3://my-bucket/flink/scoring/ha
    python.executable: /usr/bin/python3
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
    jarURI: local:///opt/flink/opt/flink-python-2.2.0.jar
    entryClass: org.apache.flink.client.python.PythonDriver
    args: [-pyclientexec, /usr/bin/python3, -py, /opt/flink/usrlib/scoring.py]
    parallelism: 2
    upgradeMode: savepoint
