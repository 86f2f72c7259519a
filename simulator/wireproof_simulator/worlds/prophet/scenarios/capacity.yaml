# wireproof sweep capacity --find machines.count=4..40
description: How many machines do I need? The loss of one must be repaired within 5 min 50 s.
duration: 1m
machines: {count: 16}
prophet: {shards: 300, max_down_time: 1m}
faults:
  - {at: 10s, crash: {machine: 0}}
limits:
  time_to_repair: {max: 5m50s}
