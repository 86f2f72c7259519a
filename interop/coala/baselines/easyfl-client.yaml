schema: wireproof.baseline/1
suite: coala-client
known_failures:
  FL-WIRE-004: client/service.py:Operate lets the exception from unpickling escape, which gRPC turns into UNKNOWN.
  FL-CLI-012: client/base.py:load_optimizer reads weight_decay, which the Optimizer message lacks, and the training
    thread dies.
  FL-CLI-013: client/base.py builds its data loaders once, for the first partition that it is asked for.
  FL-CLI-014: client/base.py loads new weights into its first model, and the training thread dies on the shapes.
  FL-CLI-015: client/service.py:Operate validates nothing and answers SC_OK.
  FL-CLI-017: tracking/client.py:set_task keeps the first task, so a second task's metric bears the first one's
    id.
  FL-CLI-018: client/base.py:run_train uses a tracker that exists only if the client was started with tracking,
    and the training thread dies.
  FL-CLI-019: Both threads share one model and one config, so the uploads name the same round, or none comes, or
    the process dies.
passed:
- FL-WIRE-001
- FL-WIRE-002
- FL-WIRE-003
- FL-WIRE-005
- FL-PAY-001
- FL-PAY-002
- FL-PAY-003
- FL-PAY-004
- FL-CLI-001
- FL-CLI-002
- FL-CLI-003
- FL-CLI-004
- FL-CLI-005
- FL-CLI-006
- FL-CLI-007
- FL-CLI-008
- FL-CLI-009
- FL-CLI-010
- FL-CLI-011
- FL-CLI-016
- FL-CLI-020
