groups:
  - name: waybill
    rules:
      # The delay outlasts a reboot.
      - alert: WaybillAgentDown
        expr: up{job="waybill"} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} does not answer. Run `systemctl status waybill-watch` there.
      - alert: WaybillHostUnreadable
        expr: waybill_collector_success == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} cannot read the host's {{ $labels.collector }}. Run `waybill-node status` there.
      - alert: WaybillNodeDrifted
        expr: waybill_drift > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Files on {{ $labels.node }} differ from the release. Run `waybill-node check` there.
      - alert: WaybillNodeFailed
        expr: waybill_rollout_node_state{state="failed"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.node }} has failed in its turn. Run `waybill rollout status`.'
      - alert: WaybillRolloutHalted
        expr: max(waybill_rollout_phase{phase="halted"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The rollout has halted, so no node gets a turn. Run `waybill rollout status`.
      # The number of unfinished nodes changes with every turn that ends.
      - alert: WaybillRolloutStalled
        expr: >-
          max(waybill_rollout_phase{phase="progressing"}) == 1
          and changes(max(waybill_rollout_unfinished_nodes)[15m:1m]) == 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: No node has finished its turn for two hours. Run `waybill rollout status`.
      - alert: WaybillRolloutPaused
        expr: max(waybill_rollout_phase{phase="paused"}) == 1
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Nodes have waited for a day while the rollout is paused. Run `waybill rollout resume`.
      - alert: WaybillCertificateExpiresSoon
        expr: waybill_certificate_expiration_timestamp_seconds - time() < 30 * 86400 >= 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.path }} on {{ $labels.node }} expires within 30 days. Run `waybill-node status` there.'
      - alert: WaybillCertificateExpires
        expr: waybill_certificate_expiration_timestamp_seconds - time() < 7 * 86400
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.path }} on {{ $labels.node }} expires within a week, or has expired. Run `waybill-node status` there.'
      - alert: WaybillEtcdSnapshotOverdue
        expr: time() - waybill_etcd_snapshot_timestamp_seconds > 2 * waybill_etcd_snapshot_interval_seconds
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.node }} has missed its snapshots of etcd. Run `journalctl -u waybill-maintain@node` there.'
