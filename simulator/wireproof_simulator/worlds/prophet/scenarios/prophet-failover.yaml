description: Prophet's leader crashes in the middle of a repair, and another node takes over from what was durable.
duration: 12m
machines: {count: 12, zones: 3, racks_per_zone: 2}
prophet:
  shards: 200
  location_labels: [zone, rack]
  max_down_time: 1m
  zones: [0, 1, 2]
  writes: {rate: 1MiB/s, hot_keys: 4}
faults:
  - {at: 1m, crash: {machine: 5}}
  - {at: 3m, crash: {service: prophet}, for: 4m}
