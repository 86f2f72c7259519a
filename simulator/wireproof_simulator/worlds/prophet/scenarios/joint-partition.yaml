description: Replicas move through joint configurations while partitions cut off one zone after another.
duration: 10m
machines: {count: 10, zones: 5}
network:
  # Slow links hold each joint configuration open for long enough to be cut.
  latency: {rack: 1ms, zone: 20ms, cross_zone: 250ms}
prophet:
  shards: 100
  location_labels: [zone]
  joint_consensus: true
  max_down_time: 30s
  store_limit: 60
  writes: {rate: 512KiB/s, hot_keys: 4}
faults:
  - {at: 1m, partition: {zone: 0}, for: 2m}
  - {at: 105s, partition: {zone: 1}, for: 1m}
  - {at: 4m, partition: {zone: 2}, for: 2m}
  - {at: 285s, partition: {zone: [3, 4]}, for: 1m}
