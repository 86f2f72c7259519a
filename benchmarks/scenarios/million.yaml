description: Three hundred stores with a million shards lose one machine for good.
duration: 30m
machines: {count: 300, zones: 3, racks_per_zone: 10}
prophet:
  shards: 1000000
  shard_size: 64MiB
  location_labels: [zone, rack]
  joint_consensus: true
  max_down_time: 5m
  store_limit: 1200
  writes: {rate: 20MiB/s, hot_keys: 50}
faults:
  - {at: 1m, crash: {machine: 17}}
