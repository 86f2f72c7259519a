# Saved by wireproof sweep. Seed 1, shrunk to 0 faults from 28 in 3 runs. More --shrink-runs may go further.
# Fails with key-space-covered at 270.813 s, shard 53: the keys [7555555555555555, 8000000000000000) are held as [7555555555555555, 7aaaaaaaaaaaaaaa), [7aaaaaaaaaaaaaaa00, 8000000000000000)
name: chaos
seed: 1
defect: split-leaves-gap
duration: 333s
machines: {count: 8, zones: 4}
prophet:
  shards: 24
  joint_consensus: true
  max_down_time: 30s
  writes: {rate: 1MiB/s, hot_keys: 4}
faults: []
