# The first scenario format. Every later release must run this file as it is.
schema: wireproof.scenario/1
name: small-datacenter
description: All four worlds on six machines.
duration: 4m
settle: 10m
machines: {count: 6, zones: 3, racks_per_zone: 2, disk: 1TiB, hardware: two-socket}
network:
  latency: {rack: 0.1ms, zone: 0.5ms, cross_zone: 2ms}
  bandwidth: 10Gbit/s
nomad:
  placement: lowest-core-ids
  algorithm: spread
  reserved_cores: 0
  tasks: [{count: 12, cores: 5, work: 1m}, {count: 3, cpu: 500}]
prophet:
  stores: 4
  shards: 12
  shard_size: 32MiB
  replicas: 3
  joint_consensus: true
  max_down_time: 30s
  writes: {rate: 256KiB/s, hot_keys: 2}
coala:
  clients: 6
  clients_per_round: 3
  rounds: 8
  round_timeout: 20s
  cores_per_client: 6
  local_work: 10s
  model_size: 100MiB
  stragglers: {share: 20%, slowdown: 1.5x}
  dropouts: 5%
  late_uploads: 5%
  duplicate_uploads: 10%
  data: {alpha: 1}
crossplane:
  composites: 5
  function_replicas: 2
  scale_stores: [{at: 2m, to: 6}]
faults:
  - {at: 30s, crash: {zone: 1}, for: 1m}
  - {at: 3m, partition: {rack: [0, 2]}, for: 30s}
limits:
  fl_rounds: {min: 8}
  task_restart_time: {max: 1m}
