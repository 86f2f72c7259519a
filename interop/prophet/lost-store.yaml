description: One of nine stores is lost for good. All times are v0.3.0's, but for the wait until a replica counts as down.
duration: 15s
settle: 4m
machines: {count: 9, zones: 3}
prophet:
  shards: 45
  location_labels: [zone]
  max_down_time: 15s
faults:
  - {at: 10s, crash: {machine: 4}}
