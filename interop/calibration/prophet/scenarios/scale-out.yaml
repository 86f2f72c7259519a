description: Three empty stores join six.
duration: 10s
settle: 10m
machines: {count: 9, zones: 3}
# A real store sends a thousandth of these bytes, over loopback.
network: {bandwidth: 100GiB/s}
prophet:
  shards: 500
  location_labels: [zone]
  max_down_time: 30s
  store_limit: 120
  join: [{at: 2s, stores: 3}]
