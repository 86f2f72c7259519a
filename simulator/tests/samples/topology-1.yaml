schema: wireproof.topology/1
nodes: [0, 2]
distances: [[10, 21], [21, 10]]
cores:
  - {ids: "0-3", node: 0, socket: 0, base_speed: 2400, max_speed: 3400}
  - {ids: "4-6", node: 2, socket: 1, grade: efficiency, guess_speed: 2000}
  - {ids: 7, node: 2, socket: 1, base_speed: 2400, disabled: true}
reserved_cpu: 500
