description: 10,000 composites are created, lose their function for a while, and are all edited at once.
duration: 8m
machines: {count: 30, zones: 3}
crossplane:
  composites: 10000
  create_over: 2m
  function_replicas: 30
  edits:
    - {at: 6m, set: {spec.buckets: 0}}
faults:
  - {at: 4m, crash: {service: function}, for: 30s}
