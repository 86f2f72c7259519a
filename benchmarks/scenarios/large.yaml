description: A thousand stores with 100,000 shards lose a rack of 20 machines for good.
duration: 1h
machines: {count: 1000, zones: 5, racks_per_zone: 10}
prophet:
  shards: 100000
  shard_size: 64MiB
  location_labels: [zone, rack]
  joint_consensus: true
  max_down_time: 5m
  writes: {rate: 20MiB/s, hot_keys: 50}
faults:
  - {at: 5m, crash: {rack: 7}}
