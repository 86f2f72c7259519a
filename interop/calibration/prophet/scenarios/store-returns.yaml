description: A store comes back when about half of its replicas have been replaced.
duration: 70s
settle: 10m
machines: {count: 9, zones: 3}
# A real store sends a thousandth of these bytes, over loopback.
network: {bandwidth: 100GiB/s}
prophet:
  shards: 200
  location_labels: [zone]
  max_down_time: 30s
  store_limit: 60
faults:
  - {at: 2s, crash: {machine: 4}, for: 65s}
