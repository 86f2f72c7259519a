description: 10,000 FL clients placed by Nomad, 1,000 in each round, lose a rack for a while.
duration: 12m
machines: {count: 1000, zones: 5, racks_per_zone: 2, hardware: two-socket}
nomad: {placement: numa-aware}
coala:
  clients: 10000
  clients_per_round: 1000
  rounds: 10
  cores_per_client: 4
  local_work: 20s
  model_size: 1MiB
  stragglers: 5%
  dropouts: 2%
  late_uploads: 2%
  duplicate_uploads: 2%
  data: {alpha: 0.5}
faults:
  - {at: 3m, crash: {rack: 7}, for: 2m}
