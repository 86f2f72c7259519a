description: A zone is lost for good, and full disks in the others leave no room for its replicas.
duration: 15m
settle: 5m
expect: not-repaired
machines: {count: 12, zones: 4}
prophet:
  shards: 120
  location_labels: [zone]
  max_down_time: 2m
faults:
  - {at: 1m, crash: {zone: 1}}
  - {at: 2m, disk_full: {zone: [0, 2, 3]}}
