description: Is a rolling upgrade safe? Each machine is away for two minutes, and the next waits until all is healthy.
duration: 20m
machines: {count: 9, zones: 3}
prophet:
  shards: 90
  location_labels: [zone]
  writes: {rate: 256KiB/s, hot_keys: 16}
  reads: {rate: 2000/s}
operations:
  - {at: 1m, rolling_restart: {zone: [0, 1, 2]}, down: 2m, wait: healthy}
limits:
  shards_without_quorum: {max: 0}
