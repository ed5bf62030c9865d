# For `promtool test rules`. Each test lists all the alerts that fire at a time. The clock starts at 0.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a reboot is not an outage
    interval: 1m
    input_series:
      - {series: 'up{job="waybill",node="a"}', values: 0x20 1x40}
      - {series: 'up{job="waybill",node="b"}', values: 0x60}
      - {series: 'up{job="pods",node="c"}', values: 0x60}
    promql_expr_test:
      - expr: &firing count by (alertname, severity, node) (ALERTS{alertstate="firing"})
        eval_time: 20m
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="WaybillAgentDown",severity="warning",node="b"}', value: 1}
  - name: what lasts on one node
    interval: 1m
    input_series:
      - {series: 'waybill_drift{node="a"}', values: 2x60}
      - {series: 'waybill_drift{node="b"}', values: 0x60}
      - {series: 'waybill_collector_success{node="b",collector="certificates"}', values: 0x60}
      - {series: 'waybill_collector_success{node="a",collector="releases"}', values: 1x60}
      - {series: 'waybill_rollout_node_state{node="c",state="failed"}', values: 1x60}
      - {series: 'waybill_rollout_node_state{node="a",state="done"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="WaybillNodeDrifted",severity="warning",node="a"}', value: 1}
          - {labels: '{alertname="WaybillHostUnreadable",severity="warning",node="b"}', value: 1}
          - {labels: '{alertname="WaybillNodeFailed",severity="warning",node="c"}', value: 1}
  - name: a halt is one alert, whichever coordinator reports it
    interval: 1m
    input_series:
      - {series: 'waybill_rollout_phase{node="a",phase="halted"}', values: 1x2 stale}
      - {series: 'waybill_rollout_phase{node="b",phase="halted"}', values: 1x10}
      - {series: 'waybill_rollout_phase{node="c",phase="halted"}', values: _x2 1x8}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="WaybillRolloutHalted",severity="critical"}', value: 1}
  - name: a slow rollout is stalled only once no node finishes
    interval: 1m
    input_series:
      - {series: 'waybill_rollout_phase{node="a",phase="progressing"}', values: 1x400}
      - {series: 'waybill_rollout_unfinished_nodes{node="a"}', values: 9x60 8x60 7x60 6x220}
    promql_expr_test:
      - expr: *firing
        eval_time: 3h
      - expr: *firing
        eval_time: 5h
      - expr: *firing
        eval_time: 5h30m
        exp_samples:
          - {labels: '{alertname="WaybillRolloutStalled",severity="warning"}', value: 1}
  - name: a complete rollout is not stalled
    interval: 1m
    input_series:
      - {series: 'waybill_rollout_phase{node="a",phase="complete"}', values: 1x200}
      - {series: 'waybill_rollout_unfinished_nodes{node="a"}', values: 0x200}
    promql_expr_test:
      - expr: *firing
        eval_time: 3h
  - name: a pause is forgotten
    interval: 1m
    input_series:
      - {series: 'waybill_rollout_phase{node="a",phase="paused"}', values: 1x1500}
    promql_expr_test:
      - expr: *firing
        eval_time: 23h
      - expr: *firing
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="WaybillRolloutPaused",severity="info"}', value: 1}
  - name: certificates with 31, 29, 6 and no days left
    interval: 1m
    input_series:
      - {series: 'waybill_certificate_expiration_timestamp_seconds{node="a",path="/a.crt"}', values: 2678400x70}
      - {series: 'waybill_certificate_expiration_timestamp_seconds{node="b",path="/a.crt"}', values: 2505600x70}
      - {series: 'waybill_certificate_expiration_timestamp_seconds{node="c",path="/a.crt"}', values: 518400x70}
      - {series: 'waybill_certificate_expiration_timestamp_seconds{node="d",path="/a.crt"}', values: 0x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 59m
      - expr: *firing
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="WaybillCertificateExpiresSoon",severity="warning",node="b"}', value: 1}
          - {labels: '{alertname="WaybillCertificateExpires",severity="critical",node="c"}', value: 1}
          - {labels: '{alertname="WaybillCertificateExpires",severity="critical",node="d"}', value: 1}
  - name: hourly snapshots go on, stop, or are not scheduled
    interval: 1m
    input_series:
      - {series: 'waybill_etcd_snapshot_timestamp_seconds{node="a"}', values: 0+60x300}
      - {series: 'waybill_etcd_snapshot_interval_seconds{node="a"}', values: 3600x300}
      - {series: 'waybill_etcd_snapshot_timestamp_seconds{node="b"}', values: 0x300}
      - {series: 'waybill_etcd_snapshot_interval_seconds{node="b"}', values: 3600x300}
      - {series: 'waybill_etcd_snapshot_timestamp_seconds{node="c"}', values: 0x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 3h59m
      - expr: *firing
        eval_time: 4h5m
        exp_samples:
          - {labels: '{alertname="WaybillEtcdSnapshotOverdue",severity="warning",node="b"}', value: 1}
  - name: an alert names the node and the file
    interval: 1m
    input_series:
      - {series: 'waybill_certificate_expiration_timestamp_seconds{node="a",path="/a.crt"}', values: 0x70}
    alert_rule_test:
      - alertname: WaybillCertificateExpires
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: critical, node: a, path: /a.crt}
            exp_annotations:
              summary: /a.crt on a expires within a week, or has expired. Run `waybill-node status` there.
