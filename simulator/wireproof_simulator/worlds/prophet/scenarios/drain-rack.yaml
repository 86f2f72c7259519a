description: Can I drain this rack tonight? Its two stores are emptied while clients go on reading and writing.
duration: 10m
machines: {count: 12, zones: 3, racks_per_zone: 2}
prophet:
  shards: 240
  location_labels: [zone, rack]
  writes: {rate: 256KiB/s}
  reads: {rate: 2000/s, skew: 0.99}
operations:
  - {at: 1m, drain: {rack: 2}}
limits:
  time_to_drain: {max: 8h}
  read_availability: {min: 99.9%}
