description: Prophet restarts and reads every shard from its disk, and then hears from each again.
duration: 10m
machines: {count: 300, zones: 3, racks_per_zone: 10}
prophet:
  shards: 1000000
  location_labels: [zone, rack]
faults:
  - {at: 2m, crash: {service: prophet}, for: 30s}
