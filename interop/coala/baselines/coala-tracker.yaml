schema: wireproof.baseline/1
suite: coala-tracker
known_failures:
  FL-TRK-004: The INSERT in tracking/storage.py:store_round_metric has more placeholders than columns, and the error
    is only logged.
  FL-TRK-005: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN. With a list of rounds it fails sooner, adding a repeated field to a list.
  FL-TRK-006: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN.
  FL-TRK-007: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN.
  FL-TRK-008: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN.
  FL-TRK-012: The INSERT in tracking/storage.py:store_round_metric has more placeholders than columns, and the error
    is only logged, under SC_OK.
  FL-TRK-015: tracking/service.py assigns to the repeated field `metrics`, which protobuf forbids, so the read always
    answers SC_UNKNOWN.
  FL-TRK-017: tracking/storage.py:store_client_test_metric gives a protobuf map to json.dumps, so the call always
    answers SC_UNKNOWN.
  FL-TRK-019: The INSERT in tracking/storage.py:store_round_metric has more placeholders than columns, and the error
    is only logged, so every time is 0.
passed:
- FL-WIRE-001
- FL-WIRE-003
- FL-WIRE-004
- FL-WIRE-005
- FL-TRK-001
- FL-TRK-002
- FL-TRK-003
- FL-TRK-013
- FL-TRK-014
- FL-TRK-018
- FL-TRK-020
- FL-TRK-021
- FL-TRK-022
