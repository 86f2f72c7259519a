description: Small and hostile. Each seed draws other faults and operations, of every kind.
duration: 20m
machines: {count: 8, zones: 4}
prophet:
  shards: 24
  joint_consensus: true
  max_down_time: 30s
  writes: {rate: 1MiB/s, hot_keys: 4}
  reads: {rate: 2000/s, skew: 2}
  clients: {zones: all}
chaos: {faults_per_hour: 90, kinds: all, operations_per_hour: 12}
