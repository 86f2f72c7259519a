description: >-
  Batch tasks of mixed sizes come and go on chiplet servers, which scatters the free cores, and a rack is lost for good.
  Every driver and every agent is killed once, and finds its tasks again.
  Try --set nomad.placement=numa-aware.
duration: 20m
machines: {count: 16, zones: 2, racks_per_zone: 4, hardware: chiplet}
nomad:
  reserved_cores: 0-1
  reserved_cpu: 14000
  tasks:
    - {count: 60, cores: 4, work: 2m}
    - {count: 40, cores: 12, work: 5m}
    - {count: 30, cores: 6}
    - {count: 40, cpu: 3000}
  kills:
    - {at: 3m, process: driver}
    - {at: 16m, process: agent}
faults:
  - {at: 6m, crash: {rack: 3}}
  - {at: 12m, partition: {machine: [0, 1]}, for: 90s}
