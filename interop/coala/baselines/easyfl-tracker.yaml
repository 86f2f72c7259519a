schema: wireproof.baseline/1
suite: coala-tracker
known_failures:
  FL-TRK-005: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN. With a list of rounds it fails sooner, adding a repeated field to a list.
  FL-TRK-006: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN.
  FL-TRK-007: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN.
  FL-TRK-008: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN.
  FL-TRK-015: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN.
  FL-TRK-016: tracking/storage.py:store_client_train_metric hands SQLite the repeated field train_loss, so the call
    always answers SC_UNKNOWN.
waivers:
  FL-TRK-023: tracking/storage.py shares one SQLite connection among its threads without a lock, so a write can be
    refused, or lost under SC_OK. It is a race, which a run can miss.
passed:
- FL-WIRE-001
- FL-WIRE-003
- FL-WIRE-004
- FL-WIRE-005
- FL-TRK-001
- FL-TRK-002
- FL-TRK-003
- FL-TRK-004
- FL-TRK-009
- FL-TRK-010
- FL-TRK-011
- FL-TRK-013
- FL-TRK-014
- FL-TRK-018
- FL-TRK-019
- FL-TRK-020
- FL-TRK-021
- FL-TRK-022
- FL-TRK-024
