# Turns a bad rollout into one notification. Merge the routes and inhibit rules into your own
# config, and replace the two webhooks with your pager and your ticket queue.
route:
  receiver: ticket
  routes:
    # This one is for a reboot manager, and fires in every rollout. It must come before your own routes.
    - matchers: ['alertname = "DiskprobeHoldRollout"']
      receiver: nobody
    # One page for each cause: hosts that fail in the same way on the same kernel share it.
    - matchers: ['alertname =~ "Diskprobe.*"', 'severity = "critical"']
      receiver: pager
      group_by: [alertname, cluster, release]
      group_wait: 1m
      group_interval: 10m
      repeat_interval: 4h
    - matchers: ['alertname =~ "Diskprobe.*"']
      receiver: ticket
      group_by: [alertname, cluster, release, kind]
      group_wait: 5m
      group_interval: 1h
      repeat_interval: 1d

# A target's hang, I/O errors and findings about lost durability are never inhibited.
# A group speaks only for the hosts that are routed with it. A label that both alerts lack counts as equal.
inhibit_rules:
  - source_matchers: ['alertname =~ "DiskprobeKernelRegression|DiskprobeKernelSlowerThanPeers"']
    target_matchers:
      - alertname =~ "Diskprobe(TargetCollapsed|CollapseLasts|CollapseAfterKernelChange|TargetSlow|SlowUnderLoad|TargetSlowerThanPeers|KernelSlightlySlower|SyncsCollapsed|SyncsSlow)"
    equal: [cluster, namespace, team, release]
  - source_matchers: ['alertname =~ "DiskprobeKernelRegression|DiskprobeKernelSlowerThanPeers"']
    target_matchers: ['alertname = "DiskprobeFinding"', 'kind = "option_ignored"']
    equal: [cluster, namespace, team, release]
  - source_matchers: ['alertname = "DiskprobeKernelRegression"']
    target_matchers: ['alertname = "DiskprobeKernelSlowerThanPeers"']
    equal: [cluster, namespace, team, release]
  - source_matchers: ['alertname = "DiskprobeDiskModelRegression"']
    target_matchers: ['alertname =~ "Diskprobe(TargetCollapsed|CollapseLasts|CollapseAfterKernelChange|TargetSlow|SlowUnderLoad|SyncsCollapsed|SyncsSlow)"']
    equal: [cluster, namespace, team, model, firmware]

  # On one target, the most telling alert speaks for the rest.
  - source_matchers: ['alertname = "DiskprobeTargetCollapsed"']
    target_matchers: ['alertname =~ "Diskprobe(CollapseLasts|CollapseAfterKernelChange|SyncsCollapsed|SyncsSlow)"']
    equal: [cluster, instance, target]
  - source_matchers: ['alertname = "DiskprobeSyncsCollapsed"']
    target_matchers: ['alertname = "DiskprobeSyncsSlow"']
    equal: [cluster, instance, target]
  - source_matchers: ['alertname =~ "Diskprobe(TargetCollapsed|CollapseLasts|CollapseAfterKernelChange)"']
    target_matchers: ['alertname =~ "DiskprobeTargetSlow|DiskprobeSlowUnderLoad"']
    equal: [cluster, instance, target]
  - source_matchers: ['alertname = "DiskprobeTargetSlow"']
    target_matchers: ['alertname = "DiskprobeSlowUnderLoad"']
    equal: [cluster, instance, target]
  - source_matchers: ['alertname =~ "DiskprobeStalled|DiskprobeIOErrors"']
    target_matchers: ['alertname =~ "DiskprobeNoResults|DiskprobeStillLearning"']
    equal: [cluster, instance, target]
  - source_matchers: ['alertname = "DiskprobeFinding"', 'kind =~ "not_mounted|read_only|low_space|not_direct"']
    target_matchers: ['alertname =~ "DiskprobeNoResults|DiskprobeStillLearning"']
    equal: [cluster, instance, target]

  # A disk that hangs stalls every filesystem on it, and the target has paged.
  - source_matchers: ['alertname = "DiskprobeStalled"']
    target_matchers: ['alertname = "DiskprobeFilesystemInTrouble"', 'kind = "stalled"']
    equal: [cluster, instance]

receivers:
  - name: nobody
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
  - name: ticket
    webhook_configs:
      - url: http://127.0.0.1:5001/ticket
