description: The first release's `chaos`, with the fault kinds that it had.
duration: 20m
machines: {count: 8, zones: 4}
prophet:
  shards: 24
  joint_consensus: true
  max_down_time: 30s
  writes: {rate: 1MiB/s, hot_keys: 4}
chaos:
  faults_per_hour: 90
  kinds: [crash, partition, pause, loss, slow, disk_full, clock_skew]
