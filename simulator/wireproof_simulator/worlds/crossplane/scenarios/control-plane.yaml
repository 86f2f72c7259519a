description: Composites are created and edited while the function hangs and Crossplane itself restarts.
duration: 15m
machines: {count: 6, zones: 3}
crossplane:
  composites: 120
  create_over: 1m
  workers: 20
  function_replicas: 3
  edits:
    - {at: 3m, set: {spec.size: large, spec.buckets: 2}, composites: 40}
    - {at: 11m, set: {spec.buckets: 1}}
faults:
  # Round robin goes on sending to a replica that hangs, until it holds every worker.
  - {at: 170s, pause: {machine: 1}, for: 150s}
  - {at: 7m, crash: {service: function}, for: 40s}
  - {at: 10m, crash: {service: crossplane}, for: 90s}
