description: Each round draws two of three clients, of which one is three times as slow.
duration: 5m
machines: {count: 3}
coala:
  clients: 3
  clients_per_round: 2
  rounds: 15
  local_work: 3s
  stragglers: {share: 34%, slowdown: 3x}
  data: {size_skew: 0}
