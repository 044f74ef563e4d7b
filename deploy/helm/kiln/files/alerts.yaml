# Prometheus rules for Kiln. One installation is one (namespace, job).
groups:
  - name: kiln
    rules:
      - alert: KilnReplicaDown
        expr: up == 0 and on (namespace, job, instance) last_over_time(kiln_uptime_seconds[6h])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          description: Clients go to the other replicas, if there are any. Look at its log and events.

      - alert: KilnRequestsFailing
        # A wrong graph is its sender's error, and does not count.
        expr: |
          sum by (namespace, job) (
            rate(kiln_requests_total{code=~"ABORTED|DEADLINE_EXCEEDED|INTERNAL|UNAVAILABLE"}[10m]))
          / sum by (namespace, job) (rate(kiln_requests_total[10m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail in the server"
          description: The status page and the log have each error, with its job and rank.

      - alert: KilnQueueFull
        expr: increase(kiln_graphs_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps turning graphs away"
          description: Add replicas or workers, or raise --max-queue.

      - alert: KilnQueueStuck
        expr: |
          min_over_time(kiln_queued_jobs[10m]) > 0
          and sum without (kind) (increase(kiln_worker_job_duration_seconds_count[10m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has jobs waiting, and finishes none"
          description: Its workers hang or cannot start. The log says which.

      - alert: KilnCacheHitsSlow
        expr: |
          histogram_quantile(0.99,
            rate(kiln_compile_duration_seconds_bucket{cache="hit"}[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Cache hits on {{ $labels.instance }} are slow"
          description: Look for CPU throttling, a slow disk or a slow shared store.

      - alert: KilnWorkersRestarting
        expr: increase(kiln_worker_restarts_total[15m]) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workers on {{ $labels.instance }} keep being replaced"
          description: They crash, or pass --compile-timeout, --max-worker-memory or the memory limit.

      - alert: KilnCacheEntriesRejected
        expr: increase(kiln_cache_rejected_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.tier }} tier gave {{ $labels.instance }} entries that failed verification"
          description: None was loaded. A disk may be failing, or somebody else writes to the store.

      - alert: KilnDiskCacheFailing
        expr: increase(kiln_cache_failures_total{tier="disk"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its cache folder"
          description: The disk may be full or read-only. Requests succeed, but more of them compile.

      - alert: KilnSharedStoreDown
        expr: kiln_shared_store_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the shared store"
          description: It works on alone, and compiles what other replicas already have.

      - alert: KilnSigningKeysDiffer
        expr: kiln_shared_store_other_signing_keys > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} shares its store with replicas that have another signing key"
          description: They share no entries. Give all replicas the same --signing-key-file.

      - alert: KilnBuildsDiffer
        expr: count by (namespace, job) (count by (namespace, job, build) (kiln_build_info)) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Replicas run different builds
          description: They share no entries. An upgrade may be stuck.

      - alert: KilnCallersRefused
        expr: |
          sum by (namespace, job) (
            increase(kiln_requests_total{code=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Callers keep being refused for their credentials
          description: A job may have an old token, or one without the role. The log names the job.

      - alert: KilnLogDropping
        expr: increase(kiln_log_dropped_lines_total[10m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The log of {{ $labels.instance }} is not read fast enough"
          description: Requests are not slowed. --log-requests=errors writes less.
