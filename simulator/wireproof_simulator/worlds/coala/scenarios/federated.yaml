description: >-
  Clients with skewed data train a model while some straggle, drop out, or upload late or twice.
  The tracker, a zone and then the server itself go away for a while.
duration: 20m
machines: {count: 20, zones: 4}
network: {bandwidth: 1Gbit/s}
coala:
  clients: 40
  clients_per_round: 10
  rounds: 25
  round_timeout: 45s
  local_work: 15s
  model_size: 45MiB
  stragglers: {share: 10%, slowdown: 2x}
  dropouts: 2%
  late_uploads: 3%
  duplicate_uploads: 5%
  data: {alpha: 0.5, size_skew: 0.3}
  target_accuracy: 55%
faults:
  - {at: 2m, crash: {service: fl-tracker}, for: 90s}
  - {at: 5m, partition: {zone: 1}, for: 2m}
  - {at: 9m, crash: {service: fl-server}, for: 1m}
