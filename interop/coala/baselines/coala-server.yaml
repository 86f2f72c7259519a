schema: wireproof.baseline/1
suite: coala-server
known_failures:
  FL-WIRE-004: server/service.py:Run lets the exception from unpickling escape, which gRPC turns into UNKNOWN.
  FL-RUN-007: server/base.py:connect_remote_clients keeps one stub for each client id and ignores a new address.
  FL-RUN-009: server/base.py:distribution_to_train_remotely waits for uploads with no timeout, even when there is
    no client.
  FL-RUN-010: server/base.py clears its busy flag only at the regular end of a run, so after an exception every
    Run gets SC_ALREADY_EXISTS.
  FL-UPL-004: server/base.py begins to wait on its condition only after every Operate has returned, and misses an
    earlier wake-up.
  FL-UPL-006: server/service.py:_handle_upload_train counts uploads, not clients.
  FL-UPL-007: server/service.py counts uploads and never reads their task_id or round_id.
  FL-UPL-008: server/service.py counts uploads and never reads their task_id or round_id, also while idle, and keeps
    the count for the next run.
  FL-UPL-010: server/service.py:Upload answers SC_OK and only then looks at the upload, on another thread.
  FL-UPL-011: server/strategies.py:weighted_sum raises on the shapes, and nothing catches it before it ends Run.
  FL-AGG-009: server/service.py:_handle_upload_train takes any data_size as the weight.
  FL-AGG-011: server/strategies.py:federated_averaging divides an integer sum in float32, and load_state_dict cuts
    off the fraction.
  FL-TEST-002: server/service.py:_handle_upload_test reads the attribute `performance`; the field is `metric`. No
    result is ever counted.
  FL-STOP-001: In server/base.py the boolean is_training hides the method of that name, so Stop always raises.
  FL-STOP-003: In server/base.py the boolean is_training hides the method of that name, so Stop always raises.
  FL-REP-002: 'The tracking client keeps a round counter of its own that a new Run does not reset: a second run
    of three rounds reports 3, 4 and 5.'
  FL-REP-003: tracking/metric.py:ClientMetric.from_proto turns the map train_metric into a list of its keys, which
    to_proto cannot encode. That ends Run.
  FL-REP-005: tracking/metric.py:RoundMetric.to_proto passes 0 as the map test_metric of a round with no test. That
    ends Run.
passed:
- FL-WIRE-001
- FL-WIRE-002
- FL-WIRE-003
- FL-WIRE-005
- FL-PAY-001
- FL-PAY-002
- FL-PAY-003
- FL-RUN-001
- FL-RUN-002
- FL-RUN-003
- FL-RUN-004
- FL-RUN-005
- FL-RUN-006
- FL-RUN-008
- FL-RUN-011
- FL-SEL-001
- FL-SEL-002
- FL-SEL-003
- FL-SEL-004
- FL-OPS-001
- FL-OPS-002
- FL-OPS-003
- FL-OPS-004
- FL-OPS-005
- FL-UPL-001
- FL-UPL-002
- FL-UPL-003
- FL-UPL-005
- FL-UPL-009
- FL-AGG-001
- FL-AGG-002
- FL-AGG-003
- FL-AGG-004
- FL-AGG-005
- FL-AGG-006
- FL-AGG-007
- FL-AGG-008
- FL-AGG-010
- FL-TEST-001
- FL-TEST-003
- FL-REP-001
- FL-REP-004
- FL-AGG-012
