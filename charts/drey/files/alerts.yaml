groups:
  - name: drey
    rules:
      - alert: FlinkOperatorDown
        expr: absent(flink_k8soperator_Status_Process_Memory_Resident{@OWN@})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Flink operator is being scraped. Jobs run on, but nothing is upgraded or recovered.
          runbook_url: "@RUNBOOK@#troubleshooting"
      - alert: FlinkResourceBlocked
        expr: >-
          max by (resourcens, resourcetype, resourcename, reason)
          (flink_k8soperator_namespace_resource_Blocked_TimeSeconds{@OWN@}) > 900
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.resourcens }}/{{ $labels.resourcename }} has been blocked for 15 minutes: {{ $labels.reason }}."
          description: Its status and its Events say what to do.
          runbook_url: "@RUNBOOK@#{{ $labels.reason | toLower }}"
      - alert: FlinkJobFailed
        expr: >-
          max by (resourcens, resourcetype, resourcename)
          (flink_k8soperator_namespace_resource_Job_State_Count{@OWN@,state="FAILED"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The job of {{ $labels.resourcens }}/{{ $labels.resourcename }} has failed."
          runbook_url: "@RUNBOOK@#jobfailed"
      - alert: FlinkJobKeepsRestarting
        expr: >-
          max by (resourcens, resourcetype, resourcename)
          (increase(flink_k8soperator_namespace_resource_Job_Restarts{@OWN@}[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "The job of {{ $labels.resourcens }}/{{ $labels.resourcename }} has restarted more than 3 times in 15 minutes."
          runbook_url: "@RUNBOOK@#jobrestarting"
      - alert: FlinkCheckpointIsOld
        expr: >-
          min by (resourcens, resourcetype, resourcename)
          (flink_k8soperator_namespace_resource_Job_LastCheckpoint_AgeSeconds{@OWN@}
          and flink_k8soperator_namespace_resource_Job_Running == 1) > @CHECKPOINT_AGE@
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The newest checkpoint of {{ $labels.resourcens }}/{{ $labels.resourcename }} is {{ $value | humanizeDuration }} old."
          runbook_url: "@RUNBOOK@#checkpointsfailing"
      - alert: FlinkJobManagerInError
        expr: max by (resourcens) (flink_k8soperator_namespace_JmDeploymentStatus_ERROR_Count{@OWN@}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A JobManager in {{ $labels.resourcens }} cannot start."
          runbook_url: "@RUNBOOK@#podfailed"
      # A job in a crash loop runs now and then, so this goes by the average.
      - alert: FlinkJobIsDown
        expr: >-
          max by (resourcens, resourcetype, resourcename) (avg_over_time(flink_k8soperator_namespace_resource_Job_Running{@OWN@}[5m])) < 0.5
          and max by (resourcens, resourcetype, resourcename) (flink_k8soperator_namespace_resource_Job_ShouldRun{@OWN@}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The job of {{ $labels.resourcens }}/{{ $labels.resourcename }} should run, and does not."
          runbook_url: "@RUNBOOK@#troubleshooting"
      - alert: FlinkCheckpointsFailing
        expr: >-
          max by (resourcens, resourcetype, resourcename)
          (flink_k8soperator_namespace_resource_Job_Checkpoints_FailedInARow{@OWN@}) >= 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The last {{ $value }} checkpoints of {{ $labels.resourcens }}/{{ $labels.resourcename }} have failed."
          runbook_url: "@RUNBOOK@#checkpointsfailing"
      - alert: FlinkSavepointsFailing
        expr: >-
          max by (resourcens, resourcetype, resourcename)
          (flink_k8soperator_namespace_resource_Blocked_TimeSeconds{@OWN@,reason="SavepointError"}) > 300
        labels: { severity: warning }
        annotations:
          summary: "The savepoint of {{ $labels.resourcens }}/{{ $labels.resourcename }} has been failing for 5 minutes."
          runbook_url: "@RUNBOOK@#savepointerror"
      - alert: FlinkStateRewound
        expr: max by (resourcens, resourcetype, resourcename) (flink_k8soperator_namespace_resource_Job_Rewound{@OWN@}) == 1
        labels: { severity: critical }
        annotations:
          summary: "Flink has run the job of {{ $labels.resourcens }}/{{ $labels.resourcename }} again from an older state."
          runbook_url: "@RUNBOOK@#jobrerun"
