description: Six empty stores join nine, and Prophet moves replicas and leaders onto them.
duration: 20m
machines: {count: 15, zones: 3}
prophet:
  stores: 9
  shards: 300
  shard_size: 64MiB
  location_labels: [zone]
  writes: {rate: 512KiB/s, hot_keys: 4}
  join:
    - {at: 2m, stores: 6}
