# For `promtool test rules`. `.ci/run` fills in the rules of drey/files/alerts.yaml, and puts them beside this file.
rule_files: [alerts.yaml]
tests:
  - name: only a job that should run and stays down is paged for
    interval: 1m
    input_series:
      - { series: 'flink_k8soperator_namespace_resource_Job_ShouldRun{resourcens="shop",resourcename="down"}', values: 1x30 }
      - { series: 'flink_k8soperator_namespace_resource_Job_Running{resourcens="shop",resourcename="down"}', values: 1x9 0x20 }
      - { series: 'flink_k8soperator_namespace_resource_Job_ShouldRun{resourcens="shop",resourcename="looping"}', values: 1x30 }
      - { series: 'flink_k8soperator_namespace_resource_Job_Running{resourcens="shop",resourcename="looping"}', values: 1x9 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 }
      - { series: 'flink_k8soperator_namespace_resource_Job_ShouldRun{resourcens="shop",resourcename="upgraded"}', values: 1x30 }
      - { series: 'flink_k8soperator_namespace_resource_Job_Running{resourcens="shop",resourcename="upgraded"}', values: 1x9 0x2 1x20 }
      - { series: 'flink_k8soperator_namespace_resource_Job_ShouldRun{resourcens="shop",resourcename="suspended"}', values: 1x9 0x20 }
      - { series: 'flink_k8soperator_namespace_resource_Job_Running{resourcens="shop",resourcename="suspended"}', values: 1x9 0x20 }
    promql_expr_test:
      - { expr: 'ALERTS{alertname="FlinkJobIsDown",alertstate="firing"}', eval_time: 15m, exp_samples: [] }
      - expr: count by (resourcename) (ALERTS{alertname="FlinkJobIsDown",alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - { labels: '{resourcename="down"}', value: 1 }
          - { labels: '{resourcename="looping"}', value: 1 }

  - name: checkpoints that keep failing, and not one that fails now and then
    interval: 1m
    input_series:
      - { series: 'flink_k8soperator_namespace_resource_Job_Checkpoints_FailedInARow{resourcens="shop",resourcename="a"}', values: 0+1x20 }
      - { series: 'flink_k8soperator_namespace_resource_Job_Checkpoints_FailedInARow{resourcens="shop",resourcename="b"}', values: 0 1 2 3 0 1 2 3 0 1 2 }
    alert_rule_test:
      - alertname: FlinkCheckpointsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, resourcens: shop, resourcename: a }
            exp_annotations:
              summary: The last 10 checkpoints of shop/a have failed.
              runbook_url: RUNBOOK#checkpointsfailing

  - name: a savepoint that keeps failing, and no other wait
    interval: 1m
    input_series:
      - { series: 'flink_k8soperator_namespace_resource_Blocked_TimeSeconds{resourcens="shop",resourcename="a",reason="SavepointError"}', values: 0+60x20 }
      - { series: 'flink_k8soperator_namespace_resource_Blocked_TimeSeconds{resourcens="shop",resourcename="b",reason="ReleaseRefused"}', values: 0+60x20 }
    alert_rule_test:
      - alertname: FlinkSavepointsFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, resourcens: shop, resourcename: a }
            exp_annotations:
              summary: The savepoint of shop/a has been failing for 5 minutes.
              runbook_url: RUNBOOK#savepointerror
    promql_expr_test:
      - { expr: 'count(ALERTS{alertname="FlinkResourceBlocked"})', eval_time: 16m, exp_samples: [{ value: 2 }] }

  - name: rewound state alerts until somebody acts
    interval: 1m
    input_series:
      - { series: 'flink_k8soperator_namespace_resource_Job_Rewound{resourcens="shop",resourcename="a"}', values: 0 1x60 0x9 }
    alert_rule_test:
      - alertname: FlinkStateRewound
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: critical, resourcens: shop, resourcename: a }
            exp_annotations:
              summary: Flink has run the job of shop/a again from an older state.
              runbook_url: RUNBOOK#jobrerun
      - { alertname: FlinkStateRewound, eval_time: 63m, exp_alerts: [] }
