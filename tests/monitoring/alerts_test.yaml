# For `promtool test rules`. Each case has series that must fire the alert, and some that must not.
rule_files: [../../deploy/helm/kiln/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a replica that has gone, and another program that is down
    interval: 1m
    input_series:
      - {series: 'up{job="kiln",instance="a"}', values: 1 1 0x90}
      - {series: 'kiln_uptime_seconds{job="kiln",instance="a"}', values: 1 61 stale}
      - {series: 'up{job="other",instance="b"}', values: 0x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnReplicaDown",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a",job="kiln"}', value: 1}]

  - name: the server's errors count, and a sender's do not
    interval: 1m
    input_series:
      - {series: 'kiln_requests_total{job="a",code="OK"}', values: 0+90x90}
      - {series: 'kiln_requests_total{job="a",code="ABORTED"}', values: 0+10x90}
      - {series: 'kiln_requests_total{job="b",code="ABORTED"}', values: 0+1x90}
      - {series: 'kiln_requests_total{job="b",code="INVALID_ARGUMENT"}', values: 0+99x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnRequestsFailing",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="a"}', value: 1}]

  - name: lasting refusals, and one burst
    interval: 1m
    input_series:
      - {series: 'kiln_graphs_refused_total{instance="a"}', values: 0+1x90}
      - {series: 'kiln_graphs_refused_total{instance="b"}', values: 0x67 900x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnQueueFull",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: a stuck queue, and a long one that moves
    interval: 1m
    input_series:
      - {series: 'kiln_queued_jobs{instance="a"}', values: 5x90}
      - {series: 'kiln_worker_job_duration_seconds_count{instance="a",kind="kernel"}', values: 7x90}
      - {series: 'kiln_queued_jobs{instance="b"}', values: 500x90}
      - {series: 'kiln_worker_job_duration_seconds_count{instance="b",kind="plan"}', values: 7x90}
      - {series: 'kiln_worker_job_duration_seconds_count{instance="b",kind="kernel"}', values: 0+9x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnQueueStuck",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: slow hits, and slow misses
    interval: 1m
    input_series:
      - {series: 'kiln_compile_duration_seconds_bucket{instance="a",cache="hit",le="0.5"}', values: 0+5x90}
      - {series: 'kiln_compile_duration_seconds_bucket{instance="a",cache="hit",le="1"}', values: 0+10x90}
      - {series: 'kiln_compile_duration_seconds_bucket{instance="a",cache="hit",le="+Inf"}', values: 0+10x90}
      - {series: 'kiln_compile_duration_seconds_bucket{instance="a",cache="miss",le="0.5"}', values: 0+5x90}
      - {series: 'kiln_compile_duration_seconds_bucket{instance="a",cache="miss",le="1"}', values: 0+10x90}
      - {series: 'kiln_compile_duration_seconds_bucket{instance="a",cache="miss",le="+Inf"}', values: 0+10x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnCacheHitsSlow",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a",cache="hit"}', value: 1}]

  - name: frequent restarts, and occasional ones
    interval: 1m
    input_series:
      - {series: 'kiln_worker_restarts_total{instance="a"}', values: 0+5x90}
      - {series: 'kiln_worker_restarts_total{instance="b"}', values: 0+1x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnWorkersRestarting",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: one rejected entry now, and some long ago
    interval: 1m
    input_series:
      - {series: 'kiln_cache_rejected_total{instance="a"}', values: 0x65 1x20}
      - {series: 'kiln_cache_rejected_total{instance="b"}', values: 0 4x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnCacheEntriesRejected",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: a failing disk, and a failing store
    interval: 1m
    input_series:
      - {series: 'kiln_cache_failures_total{tier="disk"}', values: 0+1x90}
      - {series: 'kiln_cache_failures_total{tier="shared"}', values: 0+1x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnDiskCacheFailing",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{tier="disk"}', value: 1}]

  - name: a lost store, and one that has only just gone
    interval: 1m
    input_series:
      - {series: 'kiln_shared_store_up{instance="a"}', values: 0x90}
      - {series: 'kiln_shared_store_up{instance="b"}', values: 1x68 0x5}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnSharedStoreDown",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: a wrong key, and a rotation
    interval: 1m
    input_series:
      - {series: 'kiln_shared_store_other_signing_keys{instance="a"}', values: 1x90}
      - {series: 'kiln_shared_store_other_signing_keys{instance="b"}', values: 0x60 1x20}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnSigningKeysDiffer",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: two builds, and two replicas of one
    interval: 1m
    input_series:
      - {series: 'kiln_build_info{job="a",build="x"}', values: 1x90}
      - {series: 'kiln_build_info{job="a",build="y"}', values: 1x90}
      - {series: 'kiln_build_info{job="b",instance="c",build="x"}', values: 1x90}
      - {series: 'kiln_build_info{job="b",instance="d",build="x"}', values: 1x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnBuildsDiffer",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="a"}', value: 1}]

  - name: wrong tokens, and right ones
    interval: 1m
    input_series:
      - {series: 'kiln_requests_total{job="a",code="UNAUTHENTICATED"}', values: 0+1x90}
      - {series: 'kiln_requests_total{job="b",code="OK"}', values: 0+1x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnCallersRefused",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="a"}', value: 1}]

  - name: a log that drops lines, and one that once did
    interval: 1m
    input_series:
      - {series: 'kiln_log_dropped_lines_total{instance="a"}', values: 0+9x90}
      - {series: 'kiln_log_dropped_lines_total{instance="b"}', values: 0 9x90}
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="KilnLogDropping",alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="a"}', value: 1}]
