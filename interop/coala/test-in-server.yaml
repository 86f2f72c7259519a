task_id: wireproof
seed: 7
test_mode: test_in_server
server: {rounds: 3, clients_per_round: 3, track: true}
client:
  batch_size: 16
  local_epoch: 2
  track: true
  optimizer: {type: SGD, lr: 0.25, momentum: 0.5}
