description: The three stores of a zone are restarted in turn, each for less than max_down_time.
duration: 2m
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
  - {at: 2s, rolling_restart: {zone: 1}, down: 22s, wait: 25s}
