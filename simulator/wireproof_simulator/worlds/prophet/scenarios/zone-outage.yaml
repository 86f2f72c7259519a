description: >-
  A zone is lost for good, with v0.3.0's real defaults: Prophet waits 30 minutes, and then repairs
  15 replicas a minute for each store, by simple changes.
duration: 1h
# Each split starts the 30 minutes afresh for its pieces, so the hot shards are repaired only after the writes stop.
settle: 45m
machines: {count: 24, zones: 4, racks_per_zone: 2}
prophet:
  shards: 400
  # v0.3.0 has no labels by default, and then nothing keeps a shard's replicas in different zones.
  location_labels: [zone, rack]
  writes: {rate: 512KiB/s, hot_keys: 8}
faults:
  - {at: 5m, crash: {zone: 1}}
