# For "promtool test rules". Each case has a series that fires and one that must not.
rule_files: [../../../../../deploy/chart/files/alerts.yaml]
tests:
  - name: a finding that two replicas report during a handover counts once
    interval: 1m
    input_series:
      - {series: 'rollcall_findings{cluster="a", reason="KubeletDown", severity="critical", instance="1"}', values: 2x5}
      - {series: 'rollcall_findings{cluster="a", reason="KubeletDown", severity="critical", instance="2"}', values: 2x5}
      - {series: 'rollcall_findings{cluster="a", reason="NodeFlapping", severity="warning", instance="1"}', values: 9x5}
    alert_rule_test:
      - alertname: RollcallCriticalFinding
        eval_time: 2m
        exp_alerts:
          - exp_labels: {cluster: a, reason: KubeletDown, severity: critical}
            exp_annotations:
              summary: a has 2 open KubeletDown.
              description: "Run: rollcall get findings --cluster a"

  - name: unknown nodes, and a cluster with none at all
    interval: 1m
    input_series:
      - {series: 'rollcall_nodes{cluster="a", verdict="unknown"}', values: 5x15}
      - {series: 'rollcall_nodes{cluster="a", verdict="healthy"}', values: 5x15}
      - {series: 'rollcall_nodes{cluster="b", verdict="unknown"}', values: 1x15}
      - {series: 'rollcall_nodes{cluster="b", verdict="healthy"}', values: 9x15}
      - {series: 'rollcall_nodes{cluster="empty", verdict="unknown"}', values: 0x15}
    alert_rule_test:
      - {alertname: RollcallNodesUnknown, eval_time: 9m}
      - alertname: RollcallNodesUnknown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {cluster: a, severity: warning}
            exp_annotations:
              summary: The health of 50% of the nodes of a is unknown.
              description: "Run: rollcall get nodes --verdict unknown --cluster a"

  - name: a watch breaks
    interval: 1m
    input_series:
      - {series: 'rollcall_sync_age_seconds{cluster="a"}', values: 0+60x10}
      - {series: 'rollcall_sync_age_seconds{cluster="b"}', values: 1x10}
    alert_rule_test:
      - {alertname: RollcallSyncStale, eval_time: 4m}
      - alertname: RollcallSyncStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {cluster: a, severity: warning}
            exp_annotations:
              summary: What rollcall knows of a is 6m 0s old.
              description: "Its watch is broken or gone, or its last snapshot is that old. Run: rollcall status"

  - name: a gap is no alarm, but the end of triage is
    interval: 1m
    input_series:
      - {series: 'rollcall_owned_partitions{role="triage", instance="1"}', values: 2 2 0 0 2 2 stale}
      - {series: 'rollcall_owned_partitions{role="nodeprobe", instance="2"}', values: 16x15}
    alert_rule_test:
      - {alertname: RollcallNoTriage, eval_time: 3m}
      - alertname: RollcallNoTriage
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No triage worker is at work, so findings reach nobody.
              description: rollcall is down, is not scraped, or has lost NATS.

  - name: trouble in one process
    interval: 1m
    input_series:
      - {series: 'up{job="rollcall", instance="1"}', values: 0x15}
      - {series: 'up{job="rollcall", instance="2"}', values: 1x15}
      - {series: 'up{job="other", instance="3"}', values: 0x15}
      - {series: 'rollcall_view_lag_messages{instance="2"}', values: 5000x15}
      - {series: 'rollcall_view_lag_messages{instance="4"}', values: 0x10 5000 0x4}
      - {series: 'rollcall_queue_depth{role="nodeprobe", instance="2"}', values: 2000x15}
      - {series: 'rollcall_queue_depth{role="triage", instance="2"}', values: 3x15}
    alert_rule_test:
      - alertname: RollcallProcessDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: rollcall, instance: "1", severity: warning}
            exp_annotations:
              summary: 1 cannot be scraped.
              description: Other members of its pool, if there are any, have taken its work.
      - alertname: RollcallViewLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: "2", severity: warning}
            exp_annotations:
              summary: 2 is 5000 events behind.
              description: Give it more CPU, or a faster path to NATS.
      - alertname: RollcallQueueBacklog
        eval_time: 11m
        exp_alerts:
          - exp_labels: {role: nodeprobe, severity: warning}
            exp_annotations:
              summary: 2000 keys wait for a nodeprobe worker.
              description: Add replicas of that role, or give it more CPU.

  - name: the janitor holds the stream at 80%, and then cannot
    interval: 1m
    input_series:
      - {series: rollcall_stream_fill_ratio, values: 0.81x10 0.92x10}
    alert_rule_test:
      - {alertname: RollcallStreamFilling, eval_time: 10m}
      - alertname: RollcallStreamFilling
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The stream is 92% full.
              description: Removing history does not make room, and writers stop at 95%. Raise --stream-max-bytes.

  - name: a full disk
    interval: 1m
    input_series:
      - {series: rollcall_storage_failing, values: 0x10 1x10}
    alert_rule_test:
      - {alertname: RollcallStorageFailing, eval_time: 10m}
      - alertname: RollcallStorageFailing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Nothing can be stored, so no trouble is recorded or sent.
              description: The disk under NATS may be full. Run rollcall doctor.

  - name: shares of errors
    interval: 1m
    input_series:
      - {series: 'rollcall_reconcile_errors_total{role="healthcheck"}', values: 0+30x30}
      - {series: 'rollcall_reconcile_duration_seconds_count{role="healthcheck"}', values: 0+60x30}
      - {series: 'rollcall_reconcile_errors_total{role="nodeprobe"}', values: 0+30x30}
      - {series: 'rollcall_reconcile_duration_seconds_count{role="nodeprobe"}', values: 0+6000x30}
      - {series: 'rollcall_cloud_calls_total{cloud="gce", outcome="denied"}', values: 0+30x30}
      - {series: 'rollcall_cloud_calls_total{cloud="gce", outcome="ok"}', values: 0+10x30}
      - {series: 'rollcall_cloud_calls_total{cloud="aws", outcome="ok"}', values: 0+10x30}
    alert_rule_test:
      - alertname: RollcallReconcileErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {role: healthcheck, severity: warning}
            exp_annotations:
              summary: 50% of the reconciles of healthcheck fail.
              description: "Run: rollcall get failures"
      - alertname: RollcallCloudCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {cloud: gce, severity: warning}
            exp_annotations:
              summary: 75% of the calls to gce fail.
              description: "Run: rollcall doctor"

  - name: a receiver takes nothing
    interval: 1m
    input_series:
      - {series: 'rollcall_notification_outage_seconds{destination="slack-1"}', values: 0+60x10}
      - {series: 'rollcall_notification_outage_seconds{destination="webhook-2"}', values: 0x10}
    alert_rule_test:
      - {alertname: RollcallNotificationsHeldUp, eval_time: 5m}
      - alertname: RollcallNotificationsHeldUp
        eval_time: 6m
        exp_alerts:
          - exp_labels: {destination: slack-1, severity: critical}
            exp_annotations:
              summary: slack-1 has taken no notice for 6m 0s.
              description: "Its findings wait, in order. Run: rollcall get failures"
