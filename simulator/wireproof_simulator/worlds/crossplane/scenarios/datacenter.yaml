description: >-
  Stores, FL clients and function replicas share 60 machines. A rack crashes, a composite grows by ten stores,
  and a zone is cut off.
duration: 30m
machines: {count: 60, zones: 3, racks_per_zone: 4, hardware: two-socket}
nomad:
  # Our own policy. Nomad's community edition gives lowest-core-ids, which slows the FL rounds.
  placement: numa-aware
  tasks: {count: 300, cores: 4}
prophet:
  stores: 30
  shards: 1500
  location_labels: [zone, rack]
  joint_consensus: true
  max_down_time: 3m
  writes: {rate: 4MiB/s, hot_keys: 8}
coala:
  clients: 100
  clients_per_round: 20
  rounds: 25
  cores_per_client: 6
  local_work: 30s
crossplane:
  composites: 200
  function_replicas: 3
  scale_stores: [{at: 12m, to: 40}]
faults:
  - {at: 4m, crash: {rack: 2}, for: 6m}
  - {at: 15m, partition: {zone: 2}, for: 1m}
