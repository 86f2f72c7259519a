description: One of nine stores is taken offline and emptied.
duration: 10s
settle: 10m
machines: {count: 9, zones: 3}
# A real store sends a thousandth of these bytes, over loopback.
network: {bandwidth: 100GiB/s}
prophet:
  shards: 200
  location_labels: [zone]
  max_down_time: 30s
  store_limit: 60
operations:
  - {at: 2s, drain: {machine: 4}}
