description: Keys are appended at 20 places for 200 s, so that shards split and their pieces are balanced.
duration: 200s
settle: 10m
machines: {count: 9, zones: 3}
# A real store sends a thousandth of these bytes, over loopback.
network: {bandwidth: 100GiB/s}
prophet:
  shards: 200
  location_labels: [zone]
  max_down_time: 30s
  store_limit: 60
  writes: {rate: 20MiB/s, hot_keys: 20}
