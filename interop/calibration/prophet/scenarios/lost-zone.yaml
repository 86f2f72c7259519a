description: One of four zones, with two of the eight stores, is lost for good.
duration: 10s
settle: 10m
machines: {count: 8, zones: 4}
# A real store sends a thousandth of these bytes, over loopback.
network: {bandwidth: 100GiB/s}
prophet:
  shards: 200
  location_labels: [zone]
  max_down_time: 30s
  store_limit: 60
faults:
  - {at: 2s, crash: {zone: 1}}
