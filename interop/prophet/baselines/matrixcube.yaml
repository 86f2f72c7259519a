schema: wireproof.baseline/1
suite: prophet
known_failures:
  PRO-CON-011: prophet_handler.go:175 sets the reply type of CreateJob for RemoveJob.
  PRO-HB-016: cluster/cluster.go:574 returns early when only the term has risen.
  PRO-WAT-015: codec/codec.go:53 writes a frame of any size.
  PRO-DES-013: cluster/cluster_worker.go:40 sends destroyDirectly without looking at the record's removeData.
  PRO-RES-016: cluster/cluster_worker.go:241 does not compare the entries of a batch with each other.
  PRO-RES-017: cluster/cluster.go:597 stores the heartbeat before line 658 corrects its state.
  PRO-SCH-023: schedule/checker/rule_checker.go:fixRange splits a shard at the boundaries of its rules.
  PRO-JOB-007: raftstore/store_shards_pool.go:328 puts the first shard of every pool into one batch, above the limit
    of 4.
  PRO-ROB-001: util/bm.go:46 and cluster/cluster_worker.go:266 panic, and the connection is closed.
  PRO-ROB-002: raftstore/prophet_adapter.go:203 decodes with MustUnmarshal, which exits.
  PRO-ROB-003: raftstore/prophet_adapter.go:369 decodes with MustUnmarshal, which exits.
  PRO-ROB-004: cluster/cluster_worker.go:97 logs a missing record as fatal.
  PRO-ROB-005: raftstore/store_shards_pool.go:Execute decodes with MustUnmarshal, which exits.
  PRO-ROB-006: raftstore/store_shards_pool.go:152 decodes with MustUnmarshal, which exits.
waivers: {}
passed:
- PRO-FRM-001
- PRO-FRM-002
- PRO-FRM-003
- PRO-FRM-004
- PRO-FRM-005
- PRO-FRM-006
- PRO-FRM-007
- PRO-FRM-008
- PRO-CON-001
- PRO-CON-002
- PRO-CON-003
- PRO-CON-004
- PRO-CON-005
- PRO-CON-006
- PRO-CON-007
- PRO-CON-008
- PRO-CON-009
- PRO-CON-010
- PRO-ID-001
- PRO-ID-002
- PRO-ID-003
- PRO-ID-004
- PRO-STO-001
- PRO-STO-002
- PRO-STO-003
- PRO-STO-004
- PRO-STO-005
- PRO-STO-006
- PRO-STO-007
- PRO-STO-008
- PRO-STO-009
- PRO-STO-010
- PRO-STO-011
- PRO-HB-001
- PRO-HB-002
- PRO-HB-003
- PRO-HB-004
- PRO-HB-005
- PRO-HB-006
- PRO-HB-007
- PRO-HB-008
- PRO-HB-009
- PRO-HB-010
- PRO-HB-011
- PRO-HB-012
- PRO-HB-013
- PRO-HB-014
- PRO-HB-015
- PRO-WAT-001
- PRO-WAT-002
- PRO-WAT-003
- PRO-WAT-004
- PRO-WAT-005
- PRO-WAT-006
- PRO-WAT-007
- PRO-WAT-008
- PRO-WAT-009
- PRO-WAT-010
- PRO-WAT-011
- PRO-WAT-012
- PRO-WAT-013
- PRO-WAT-014
- PRO-SPL-001
- PRO-SPL-002
- PRO-SPL-003
- PRO-SPL-004
- PRO-SPL-005
- PRO-SPL-006
- PRO-DES-001
- PRO-DES-002
- PRO-DES-003
- PRO-DES-004
- PRO-DES-005
- PRO-DES-006
- PRO-DES-007
- PRO-DES-008
- PRO-DES-009
- PRO-DES-010
- PRO-DES-011
- PRO-DES-012
- PRO-RES-001
- PRO-RES-002
- PRO-RES-003
- PRO-RES-004
- PRO-RES-005
- PRO-RES-006
- PRO-RES-007
- PRO-RES-008
- PRO-RES-009
- PRO-RES-010
- PRO-RES-011
- PRO-RES-012
- PRO-RES-013
- PRO-RES-014
- PRO-RES-015
- PRO-RUL-001
- PRO-RUL-002
- PRO-RUL-003
- PRO-RUL-004
- PRO-RUL-005
- PRO-RUL-006
- PRO-RUL-007
- PRO-RUL-008
- PRO-RUL-009
- PRO-RUL-010
- PRO-JOB-001
- PRO-JOB-002
- PRO-JOB-003
- PRO-JOB-004
- PRO-JOB-005
- PRO-JOB-006
- PRO-GRP-001
- PRO-GRP-002
- PRO-GRP-003
- PRO-SCH-001
- PRO-SCH-002
- PRO-SCH-003
- PRO-SCH-004
- PRO-SCH-005
- PRO-SCH-006
- PRO-SCH-007
- PRO-SCH-008
- PRO-SCH-009
- PRO-SCH-010
- PRO-SCH-011
- PRO-SCH-012
- PRO-SCH-013
- PRO-SCH-014
- PRO-SCH-015
- PRO-SCH-016
- PRO-SCH-017
- PRO-SCH-018
- PRO-SCH-019
- PRO-SCH-020
- PRO-SCH-021
- PRO-SCH-022
- PRO-SCH-024
- PRO-PER-001
- PRO-PER-002
- PRO-PER-003
- PRO-PER-004
- PRO-PER-005
- PRO-PER-006
- PRO-PER-007
