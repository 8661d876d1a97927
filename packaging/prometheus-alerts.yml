# Alert rules for Warren. They take each Prometheus job for one cluster. See monitoring.md in the manual.
groups:
  - name: warren-cluster
    rules:
      - alert: WarrenNoActive
        expr: max by (job) (warren_has_active) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no active node: start the nodes that agentctl status waits for."

      # An idle active does not notice a hung disk, since it has nothing to commit.
      - alert: WarrenBelowMinCopies
        expr: max by (job) (warren_short_of_copies) == 1 or max by (job) (warren_copies_in_sync - warren_min_copies) < 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has too few copies to confirm: bring back a node or a disk that agentctl status shows as missing."

      - alert: WarrenCopyMissing
        expr: warren_copy_in_sync == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The copy on {{ $labels.copy }} is not in sync: start that node, or follow its resync in agentctl status. Stop no other node."

      - alert: WarrenMinCopiesLowered
        expr: max by (job) (warren_min_copies_setting - warren_min_copies) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} confirms on fewer disks than min_copies asks: bring back or add a node."

      - alert: WarrenNoEtcd
        expr: max by (job) (warren_has_etcd) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot fail over without etcd: start the missing nodes or the external etcd, and run agentctl doctor."

      - alert: WarrenFrequentTakeovers
        expr: sum by (job) (increase(warren_takeovers_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps failing over: mend the cause that agentctl history names, or raise timeouts.silence."

      - alert: WarrenLeftInMaintenance
        expr: max by (job) (warren_maintenance) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is in maintenance, and will not fail over: run agentctl maintenance off when the work is done."

      - alert: WarrenSlowCommits
        expr: histogram_quantile(0.99, sum by (job, le) (rate(warren_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Confirms on {{ $labels.job }} are slow: find the slow disk or link with agentctl doctor."

  - name: warren-messages
    rules:
      - alert: WarrenMessagesLost
        expr: time() - max by (job) (warren_last_loss_timestamp_seconds) < 86400
        labels: {severity: critical}
        annotations:
          summary: "Damage has destroyed messages on {{ $labels.job }}: agentctl status names them. Publish them again, and replace the disks."

      - alert: WarrenMessagesUnreadable
        expr: sum by (job) (warren_unreadable_messages) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Damage holds back messages on {{ $labels.job }}: bring back the nodes that are away, and run agentctl verify."

      - alert: WarrenMessagesSpooled
        expr: warren_spooled_messages > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has confirmed messages that are on no other disk: mend the partition, and keep that disk safe."

      - alert: WarrenMirroredQueuesDown
        expr: max by (job) (warren_mirrored_queues_down) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Queues on {{ $labels.job }} have no master: start a node that agentctl list_queues --offline name reason names."

      - alert: WarrenMirroredQueuesBelowMinCopies
        expr: sum by (job) (warren_mirrored_queues_short_of_copies) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Queues on {{ $labels.job }} have too few copies to confirm: start the nodes that agentctl list_queues name reason names."

      - alert: WarrenMirroredQueuesUnsynchronised
        expr: max by (job) (warren_mirrored_queues_unsynchronised) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Queues on {{ $labels.job }} have mirrors that are not in sync: start their nodes, or run agentctl sync_queue."

  - name: warren-nodes
    rules:
      # A job is Warren's by its name, or by what it has reported lately.
      - alert: WarrenNodeDown
        expr: up{job=~"warren.*"} == 0 or (up == 0 and on (job) last_over_time(warren_build_info[1d]))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer: start warrend there, or open its listeners.metrics to Prometheus."

      - alert: WarrenNodeStuck
        expr: min by (job, instance) (warren_scrape_complete) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A part of {{ $labels.instance }} hangs: check its disk, keep an agentctl report, and restart it."

      - alert: WarrenNoQuorum
        expr: warren_has_quorum == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no quorum: start the other nodes, or mend the network that agentctl doctor finds broken."

      - alert: WarrenPeerUnheard
        expr: warren_peer_heard == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not hear {{ $labels.peer }}: start that node, or mend the link that agentctl doctor finds broken."

      - alert: WarrenDiskNotWorking
        expr: warren_disk_working == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is full, hung or failing: agentctl status says which. Make room, or replace it."

      - alert: WarrenDiskAlarm
        expr: warren_alarm{resource="disk"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is low on disk, which blocks publishers: make room, or lower disk_free_limit."

      - alert: WarrenMemoryAlarm
        expr: warren_alarm{resource="memory"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is low on memory, which blocks publishers: let consumers catch up, or raise vm_memory_high_watermark."

      - alert: WarrenDiskFillingUp
        expr: predict_linear(rabbitmq_disk_space_available_bytes[1h], 4 * 3600) < rabbitmq_disk_space_available_limit_bytes and on (job, instance) warren_build_info
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will raise its disk alarm within 4 hours: find the backlog with agentctl list_queues, or make room."

      - alert: WarrenCertificateExpiring
        expr: warren_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} ends within 14 days: replace its files, and run agentctl reload there."

      - alert: WarrenTakeoverAwaitsFencing
        expr: warren_unfenced_nodes > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot fence the node that agentctl status names: turn that off, and run agentctl fence --confirm."

      - alert: WarrenFenceDeviceFailing
        expr: warren_fence_devices_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A fence device fails its check on {{ $labels.instance }}: mend what agentctl fence --test finds."

      - alert: WarrenResourceStuck
        expr: warren_resource_stuck == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A managed resource will not stop on {{ $labels.instance }}: stop it by hand, or run agentctl fence on that node."

      - alert: WarrenLinkDown
        expr: sum without (state) (warren_links{state=~"error|blocked"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A shovel or federation link on {{ $labels.instance }} is down or blocked: agentctl shovel_status and federation_status say why."
