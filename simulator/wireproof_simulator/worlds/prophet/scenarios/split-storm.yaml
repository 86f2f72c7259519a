description: A bulk load splits a few shards into hundreds, while a machine restarts.
duration: 5m
machines: {count: 9, zones: 3}
prophet:
  shards: 8
  shard_size: 8MiB
  shard_capacity: 16MiB
  location_labels: [zone]
  writes: {rate: 12MiB/s, hot_keys: 16}
faults:
  - {at: 2m, crash: {machine: 4}, for: 45s}
