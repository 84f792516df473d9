# Prometheus rules for rollcall. Its findings already say what is wrong with the
# fleet, so most of these are about rollcall itself. Scrape it as job "rollcall".
groups:
  - name: rollcall-fleet
    rules:
      # Leave this one out if the notify role already reaches the same people.
      - alert: RollcallCriticalFinding
        expr: max by (cluster, reason) (rollcall_findings{severity="critical"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} has {{ $value }} open {{ $labels.reason }}."
          description: "Run: rollcall get findings --cluster {{ $labels.cluster }}"

      - alert: RollcallNodesUnknown
        expr: |
          max by (cluster) (rollcall_nodes{verdict="unknown"})
            / sum by (cluster) (max by (cluster, verdict) (rollcall_nodes)) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The health of {{ $value | humanizePercentage }} of the nodes of {{ $labels.cluster }} is unknown."
          description: "Run: rollcall get nodes --verdict unknown --cluster {{ $labels.cluster }}"

      - alert: RollcallSyncStale
        expr: max by (cluster) (rollcall_sync_age_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "What rollcall knows of {{ $labels.cluster }} is {{ $value | humanizeDuration }} old."
          description: "Its watch is broken or gone, or its last snapshot is that old. Run: rollcall status"

  - name: rollcall-pipeline
    rules:
      - alert: RollcallNoTriage
        expr: (sum(rollcall_owned_partitions{role="triage"}) or vector(0)) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No triage worker is at work, so findings reach nobody.
          description: rollcall is down, is not scraped, or has lost NATS.

      - alert: RollcallNotificationsHeldUp
        expr: max by (destination) (rollcall_notification_outage_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.destination }} has taken no notice for {{ $value | humanizeDuration }}."
          description: "Its findings wait, in order. Run: rollcall get failures"

      - alert: RollcallProcessDown
        expr: up{job="rollcall"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: Other members of its pool, if there are any, have taken its work.

      - alert: RollcallStreamFilling
        expr: max(rollcall_stream_fill_ratio) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The stream is {{ $value | humanizePercentage }} full."
          description: Removing history does not make room, and writers stop at 95%. Raise --stream-max-bytes.

      - alert: RollcallStorageFailing
        expr: max(rollcall_storage_failing) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Nothing can be stored, so no trouble is recorded or sent.
          description: The disk under NATS may be full. Run rollcall doctor.

      - alert: RollcallViewLagging
        expr: rollcall_view_lag_messages > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} events behind."
          description: Give it more CPU, or a faster path to NATS.

      - alert: RollcallQueueBacklog
        expr: max by (role) (rollcall_queue_depth) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} keys wait for a {{ $labels.role }} worker."
          description: Add replicas of that role, or give it more CPU.

      - alert: RollcallReconcileErrors
        expr: |
          sum by (role) (rate(rollcall_reconcile_errors_total[10m]))
            / sum by (role) (rate(rollcall_reconcile_duration_seconds_count[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the reconciles of {{ $labels.role }} fail."
          description: "Run: rollcall get failures"

      - alert: RollcallCloudCallsFailing
        expr: |
          sum by (cloud) (rate(rollcall_cloud_calls_total{outcome!="ok"}[10m]))
            / sum by (cloud) (rate(rollcall_cloud_calls_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.cloud }} fail."
          description: "Run: rollcall doctor"
