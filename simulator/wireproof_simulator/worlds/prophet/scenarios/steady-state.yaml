description: Nothing fails. Writes grow shards and split them, and Prophet keeps the stores in balance.
duration: 20m
expect: repaired
machines: {count: 12, zones: 3, racks_per_zone: 2}
prophet:
  shards: 240
  location_labels: [zone, rack]
  writes: {rate: 1MiB/s, hot_keys: 4}
