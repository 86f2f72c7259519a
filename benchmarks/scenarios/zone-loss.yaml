description: Three hundred stores lose a zone for five minutes, which hits three shards in four.
duration: 20m
machines: {count: 300, zones: 4, racks_per_zone: 5}
prophet:
  shards: 200000
  location_labels: [zone, rack]
faults:
  - {at: 2m, crash: {zone: 1}, for: 5m}
