description: A store is lost, and the leader of Prophet's three nodes crashes during the repair.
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
  zones: [0, 1, 2]
faults:
  - {at: 2s, crash: {machine: 4}}
  - {at: 60s, crash: {service: prophet}}
